//! The symbols file stands in for a baseline: a library that has none must keep all that it lists.

use std::path::Path;

use super::shipped::Shipped;
use crate::abi::release::Release;
use crate::abi::report::{Change, Report, Subject, Verdict};
use crate::buildsystem::Library;
use crate::debian::deb::EntryKind;
use crate::debian::elf;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd, failed};

/// Adds a break for each symbol that a library has lost, unless `baseline` knows its soname.
pub fn compare(
    shipped: &Shipped,
    architecture: &str,
    baseline: Option<&Release>,
    report: &mut Report,
) -> Result<()> {
    for library in shipped.build.public_libraries() {
        if baseline.is_some_and(|it| it.sonames().any(|it| it == library.soname)) {
            continue;
        }
        let package = &library.package;
        let names = [
            format!("{package}.symbols.{architecture}"),
            format!("symbols.{architecture}"),
            format!("{package}.symbols"),
            "symbols".to_owned(),
        ];
        let mut paths = names.iter().map(|it| Path::new("debian").join(it));
        let Some(path) = paths.find(|it| files::is_present(it)) else {
            continue;
        };
        for symbol in lost(shipped, library, architecture, &path)? {
            let mut change = Change::lost(Subject::Symbol, &symbol)
                .detail(format!("{} lists it", path.display()));
            change.sonames.insert(library.soname.clone());
            report.changes.insert(0, change);
            report.verdict = Verdict::Break;
        }
    }
    Ok(())
}

/// dpkg-gensymbols knows the patterns and tags.
fn lost(
    shipped: &Shipped,
    library: &Library,
    architecture: &str,
    listing: &Path,
) -> Result<Vec<String>> {
    let Some(deb) = shipped.deb_of(library) else {
        return Ok(Vec::new());
    };
    files::read_lossy(listing, 0)?;
    let root = files::plain_temporary_dir()?;
    let entries = deb.unpack(root.path())?.into_iter();
    let mut paths = entries
        .filter(|it| it.kind == EntryKind::File)
        .map(|it| root.path().join(it.path));
    let has_soname = |path: &std::path::PathBuf| {
        elf::read(path)
            .is_ok_and(|it| it.is_some_and(|it| it.soname.as_ref() == Some(&library.soname)))
    };
    // A wrong soname is the audit's to report.
    let Some(file) = paths.find(has_soname) else {
        return Ok(Vec::new());
    };
    let (name, version, root) = (&deb.name, &deb.version, root.path());
    let mut command = cmd!(
        "dpkg-gensymbols -c1 -a{architecture} -p{name} -v{version}~ -I{listing} -P{root} -e{file}"
    );
    command.env_remove("DPKG_GENSYMBOLS_CHECK_LEVEL");
    let output = command.capture()?;
    if output.status.success() {
        return Ok(Vec::new());
    }
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let symbols: Vec<String> = text.lines().filter_map(missing_symbol).collect();
    if symbols.is_empty() {
        let lines = Vec::from_iter(text.lines().take(15));
        return Err(failed(&command, output.status, &lines).blame_input());
    }
    Ok(symbols)
}

/// Reads a line such as `+#MISSING: 1.1-1~# (c++)"f(int)@Base" 1.0` of its diff.
fn missing_symbol(line: &str) -> Option<String> {
    let entry = line.strip_prefix("+#MISSING: ")?.split_once("# ")?.1;
    let tagged = entry.strip_prefix('(').and_then(|it| it.split_once(')'));
    let (tags, rest) = tagged.unwrap_or(("", entry));
    let symbol = match rest.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.rsplit_once(['"', '\''])?.0,
        None => rest.split(' ').next()?,
    };
    let is_optional = tags.split('|').any(|it| it.starts_with("optional"));
    (!is_optional).then(|| symbol.trim_end_matches("@Base").to_owned())
}
