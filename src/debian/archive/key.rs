//! Public keys of archives, as apt takes them.

use std::path::Path;

use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::plain_text;

const MAX_BYTES: u64 = 4 << 20;
const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

/// A file's keys, armoured, from a line break on. So they can stand in `Signed-By`, where a path may hold no space.
pub fn armoured(path: &Path) -> Result<String> {
    let hint = "save the public key as `gpg --armor --export` writes it";
    let bytes = files::read_start(path, MAX_BYTES).map_err(|it| it.blame_input().hint(hint))?;
    let text = plain_text(&String::from_utf8_lossy(&bytes));
    // A binary key begins with the tag of its first packet.
    match (text.find(BEGIN).zip(text.rfind(END)), bytes.first()) {
        (Some((start, end)), _) if start < end => Ok(format!("\n{}{END}\n", &text[start..end])),
        (_, Some(0x98..=0x9a | 0xc6)) => {
            let lines = cmd!("base64 --wrap=64 -- {path}").read()?;
            Ok(format!("\n{BEGIN}\n\n{}\n{END}\n", lines.trim_end()))
        }
        _ => Err(Error::input(format!("{} is no public key", path.display())).hint(hint)),
    }
}
