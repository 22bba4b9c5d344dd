//! What a build has installed, as lines of text, which can come out of a chroot through its log.

use std::collections::BTreeMap;
use std::path::Path;

use crate::sys::error::Result;
use crate::sys::process::{Run, cmd};

/// Lists the current folder. sbuild would take a percent sign for its own.
pub const COMMAND: &str = "{ find . ! -type d | sed 's/$/:/'; find . -type l | sed 's/$/:->/'; \
    grep -RsaH '' . --include='*.pc' --include='*.cmake'; \
    find . -path ./usr/include -prune -o -type f -exec file -N -e elf -e encoding -e text {} + | \
    grep -E ': ELF .*(AMD GPU|NVIDIA CUDA|Intel Graphics|arch 0x(be|cd|e0)[*])'; } | sed 's/^./installed/'";

/// Each path, with the text of .pc and CMake files, and the kind of device code.
#[derive(Default)]
pub struct Listing(BTreeMap<String, String>);

impl Listing {
    pub fn of(root: &Path) -> Result<Self> {
        let mut listing = Self::default();
        if root.is_dir() {
            let printed = cmd!("env --chdir {root} sh -c {COMMAND}").read()?;
            printed.lines().for_each(|it| listing.read(it));
        }
        Ok(listing)
    }

    /// Takes in a line, if `COMMAND` printed it.
    pub fn read(&mut self, line: &str) {
        let own = line.strip_prefix("installed/");
        if let Some((path, text)) = own.and_then(|it| it.split_once(':')) {
            *self.0.entry(path.to_owned()).or_default() += &format!("{text}\n");
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn text(&self, path: &str) -> &str {
        self.0.get(path).map_or("", String::as_str)
    }

    pub fn is_device_code(&self, path: &str) -> bool {
        self.text(path).starts_with("\n ELF ")
    }

    pub fn is_link(&self, path: &str) -> bool {
        self.text(path).starts_with("\n->\n")
    }
}
