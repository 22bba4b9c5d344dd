//! Functions that the installed headers declare, and that the library hides unless a macro is defined.

use std::collections::BTreeSet;

use super::findings::List;
use super::trial::Trial;
use super::{matches, pattern, text_of};
use crate::debian::elf;
use crate::sys::error::Result;
use crate::sys::process::{Run, cmd};
use crate::sys::tree;

/// Each function whose mark for export is empty without some macro, with that macro.
fn switched_functions(header: &str) -> Vec<(String, String)> {
    let switch = pattern(
        r"(?m)^# *if(?:def +| +defined *\(?)([A-Z]\w+)\)?\s+# *define +(\w+) +\S.*\s+# *else.*\s+# *define +(\w+)\s+# *endif",
    );
    let marks = switch.captures_iter(header).filter(|it| it[2] == it[3]);
    let exporting = marks.filter(|it| {
        pattern(r"define.*(API|EXPORT|visibility).*\s+# *else").is_match(&it[0])
            && !it[0].contains("__declspec")
    });
    let functions = exporting.flat_map(|it| {
        let names = matches(header, &format!(r"(?m)^\s*{}\s[^;(#]*\b(\w+)\s*\(", &it[2]));
        names.into_iter().map(move |name| (name, it[1].to_owned()))
    });
    functions.collect()
}

/// Defines those macros, and tells whether one was new. Without them, programs would not link.
pub fn export(trial: &mut Trial) -> Result<bool> {
    let root = trial.path("installed");
    let all = Vec::from_iter(
        tree::walk(&root, &|_| false)
            .unwrap_or_default()
            .into_iter()
            .map(|it| root.join(it)),
    );
    let include = root.join("usr/include");
    let headers = Vec::from_iter(all.iter().filter(|it| it.starts_with(&include)));
    let mut switched = Vec::from_iter(
        headers
            .iter()
            .flat_map(|it| switched_functions(&text_of(it))),
    );
    if switched.is_empty() {
        return Ok(false);
    }
    let exports = all
        .iter()
        .filter_map(|it| elf::read(it).ok()?)
        .flat_map(|it| it.exports);
    let exports = String::from_iter(exports.map(|it| it.name + " "));
    let read = trial
        .sysroot
        .enter(cmd!("g++ -x c++ -E -w -I {include} {headers...}"))
        .capture()?
        .stdout;
    let declared = BTreeSet::from_iter(matches(&String::from_utf8_lossy(&read), r"(\w+)\s*\("));
    switched.retain(|(name, _)| declared.contains(name) && !exports.contains(name));
    let mut is_new = false;
    for (name, switch) in switched {
        let added = [List::Cflags, List::Cxxflags]
            .map(|it| trial.found.settings.add(it, [format!("-D{switch}")]));
        if !added[0].is_empty() {
            trial.found.note(format!("the headers declare functions such as {name}, which the library exports only with -D{switch}"));
            is_new = true;
        }
    }
    Ok(is_new)
}

#[test]
fn a_mark_that_a_macro_turns_on_is_found() {
    let header = |mark: &str| {
        format!(
            "#ifdef ALL\n# define MORE {mark}\n#else\n# define MORE\n#endif\nA_API int one(void);\nMORE const char *\ntwo(int);\n"
        )
    };
    assert_eq!(
        switched_functions(&header("A_API")),
        [("two".to_owned(), "ALL".to_owned())]
    );
    assert_eq!(switched_functions(&header("extern \"C\"")), []);
}
