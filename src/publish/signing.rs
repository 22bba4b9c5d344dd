//! Signing with the user's GnuPG keys, without ever prompting.

use std::path::{Path, PathBuf};

use crate::sys::error::{Error, Result};
use crate::sys::process::{Run, cmd};

pub const NEW_KEY_COMMAND: &str = "gpg --batch --passphrase '' --quick-generate-key 'Archive key <you@example.org>' ed25519 sign never";

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub fingerprint: String,
    pub owner: String,
}

const BATCH: [&str; 3] = ["--batch", "--no-tty", "--with-colons"];

/// The keys of a `--with-colons` listing that can sign today.
fn signing_keys(listing: &str) -> Vec<Key> {
    let (mut keys, mut can_sign): (Vec<Key>, _) = (Vec::new(), false);
    for line in listing.lines() {
        let fields: Vec<&str> = line.split(':').collect();
        let field = |index: usize| fields.get(index).copied().unwrap_or_default();
        match (field(0), keys.last_mut().filter(|_| can_sign)) {
            ("sec" | "pub", _) => {
                can_sign = field(11).contains('S');
                keys.extend(can_sign.then(Key::default));
            }
            ("fpr", Some(key)) if key.fingerprint.is_empty() => key.fingerprint += field(9),
            ("uid", Some(key)) if key.owner.is_empty() => key.owner += field(9),
            _ => {}
        }
    }
    keys
}

/// The user's secret keys, or those that `name` selects.
pub fn secret_keys(name: Option<&str>) -> Result<Vec<Key>> {
    // It exits 2 when nothing matches.
    let output = cmd!("gpg {BATCH...} --list-secret-keys -- {name...}").capture()?;
    Ok(signing_keys(&String::from_utf8_lossy(&output.stdout)))
}

fn sole_key(name: Option<&str>) -> Result<Key> {
    Err(match (&secret_keys(name)?[..], name) {
        ([key], _) => return Ok(key.clone()),
        ([], None) => Error::host("GnuPG has no key to sign with")
            .hint(format!("make one: {NEW_KEY_COMMAND}")),
        ([], Some(name)) => Error::input(format!("GnuPG has no usable secret key for `{name}`"))
            .hint("`gpg --list-secret-keys` shows your keys; choose one with --key"),
        (keys, _) => {
            let error = Error::input("there are several keys to sign with");
            let note =
                |error: Error, it: &Key| error.note(format!("{} {}", it.fingerprint, it.owner));
            keys.iter().fold(error, note).hint("choose one with --key")
        }
    })
}

pub fn keys_in(keyring: &Path) -> Result<Vec<Key>> {
    let listing = cmd!("gpg {BATCH...} --show-keys -- {keyring}").read()?;
    Ok(signing_keys(&listing))
}

pub struct Signer {
    pub key: Key,
    passphrase_file: Option<PathBuf>,
}

impl Signer {
    /// Takes the one secret key that `name` selects, or the user's only one.
    pub fn new(name: Option<&str>, passphrase_file: Option<PathBuf>) -> Result<Self> {
        let key = sole_key(name)?;
        Ok(Self {
            key,
            passphrase_file,
        })
    }

    /// The file's text with its signature.
    pub fn clearsign(&self, file: &Path) -> Result<String> {
        let (key, passphrase) = (&self.key.fingerprint, &self.passphrase_file);
        let mode = match passphrase {
            None => &["--pinentry-mode=error"][..],
            Some(_) => &["--pinentry-mode=loopback", "--passphrase-file"],
        };
        cmd!("gpg {BATCH...} {mode...} {passphrase...} -u {key} --digest-algo=SHA512 --output=- --clearsign -- {file}")
            .read()
            .map_err(|it| it.hint("if the key has a passphrase, give it with --passphrase-file"))
    }

    pub fn public_key(&self) -> Result<String> {
        let key = &self.key.fingerprint;
        cmd!("gpg {BATCH...} --armor --export-options=export-minimal --export {key}").read()
    }
}
