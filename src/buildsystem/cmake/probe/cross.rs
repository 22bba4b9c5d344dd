//! What upstream does only when it is not cross-building, which a trial cannot show.

use crate::buildsystem::probe::matches;
use crate::sys::text::distinct;

const FOLDERS: [(&str, &str); 6] = [
    ("BINDIR", "bin"),
    ("INCLUDEDIR", "include"),
    ("DATADIR", "share"),
    ("DATAROOTDIR", "share"),
    ("MANDIR", "share/man"),
    ("LIBEXECDIR", "libexec"),
];

/// The options that give a cross build the same, from the text of the CMakeLists.txt files.
pub fn native_only(lists: &str) -> Vec<(String, String)> {
    let guarded = matches(
        lists,
        r"(?i)NOT +CMAKE_CROSSCOMPILING\b.*\n((?s:.*?))\b(?:else|endif)\b",
    )
    .concat();
    let linked = matches(
        &guarded,
        r"(?i)target_link_libraries *\(.* (m|dl|rt|pthread|atomic) *\)",
    );
    let flags = distinct(linked.iter().map(|it| format!("-l{it}"))).join(" ");
    let languages = ["C", "CXX"].into_iter().filter(|_| !flags.is_empty());
    let libraries = languages.map(|it| (format!("CMAKE_{it}_STANDARD_LIBRARIES"), flags.clone()));
    let folders = FOLDERS.map(|(name, place)| (format!("CMAKE_INSTALL_{name}"), place.to_owned()));
    let folders = folders
        .into_iter()
        .filter(|it| guarded.contains("GNUInstallDirs") && lists.contains(&it.0));
    libraries.chain(folders).collect()
}

#[test]
fn only_what_is_guarded_is_given() {
    let body = "\n include(GNUInstallDirs)\n target_link_libraries(a PRIVATE m)\nendif()\ninstall(FILES a.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})";
    let values = native_only(&format!("if(UNIX AND NOT CMAKE_CROSSCOMPILING){body}"))
        .into_iter()
        .map(|it| it.1);
    assert_eq!(Vec::from_iter(values), ["-lm", "-lm", "include"]);
    assert_eq!(native_only(&format!("if(UNIX){body}")), []);
}
