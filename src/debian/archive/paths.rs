//! Which packages of a suite hold a path. Contents are too large to read each time, so they are kept in parts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Archive, lists};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::sha256;
use crate::sys::ui;

/// For each part, three lines: its name, its first line and its last.
const RANGES: &str = "ranges";
const SPLIT: &str = r#"set -eo pipefail; export LC_ALL=C; : >ranges
    filter='sort >"$FILE" && { echo "$FILE.gz"; head -n 1 "$FILE"; tail -n 1 "$FILE"; } >>ranges && gzip -1 "$FILE"'
    /usr/lib/apt/apt-helper cat-file "$@" | tr -s ' \t' ' ' | split --line-bytes=1M --filter="$filter""#;

impl Archive {
    /// Each of these paths that a package ships, with that package. They have no leading slash.
    pub fn holders_of(&self, paths: &BTreeSet<String>) -> Result<Vec<(String, String)>> {
        let _lock = self.lock_contents()?;
        let folder = self.parts()?;
        let ranges = files::read_lossy(&folder.join(RANGES), u64::MAX)?;
        let ranges = Vec::from_iter(ranges.lines());
        let starts = BTreeSet::from_iter(paths.iter().map(|it| format!("{it} ")));
        let may_hold = |[_, first, last]: &&[&str; 3]| {
            let mut before = starts.range(..=(*last).to_owned());
            before
                .next_back()
                .is_some_and(|it| it.as_str() >= *first || first.starts_with(it))
        };
        let parts = Vec::from_iter(ranges.as_chunks().0.iter().filter(may_hold).map(|it| it[0]));
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = folder.join("wanted");
        files::write(&wanted, Vec::from_iter(starts).join("\n"))?;
        let script =
            r#"set -o pipefail; gzip -dc "$@" | { LC_ALL=C grep -aFf wanted || [ $? = 1 ]; }"#;
        let mut search = cmd!("bash -c {script} bash {parts...}");
        let mut rows = lists::rows(&search.current_dir(&folder).read()?);
        rows.retain(|it| paths.contains(&it.0));
        Ok(rows)
    }

    fn parts(&self) -> Result<PathBuf> {
        let mut contents = files::list(&self.lists.folder.join("lists"))?;
        contents.retain(|it| {
            it.to_string_lossy()
                .rsplit('_')
                .next()
                .is_some_and(|it| it.starts_with("Contents-"))
        });
        if contents.is_empty() {
            return Err(crate::sys::error::Error::host(format!(
                "{} has no Contents",
                self.suite
            )));
        }
        let stamp = |it: &Path| it.metadata().ok().map(|it| (it.len(), it.modified().ok()));
        let identity = Vec::from_iter(contents.iter().map(|it| stamp(it)));
        let all = self.lists.folder.join("paths");
        let folder = all.join(&sha256(format!("{identity:?}"))[..16]);
        if !folder.exists() {
            let _activity = ui::Activity::start(format!("Indexing the Contents of {}", self.suite));
            files::remove(&all)?;
            files::create_whole(&folder, |it| {
                cmd!("bash -c {SPLIT} bash {contents...}")
                    .current_dir(it)
                    .run()
            })?;
        }
        Ok(folder)
    }
}
