//! The built-in recipes: one folder of profiles each.

use include_dir::{Dir, include_dir};

use crate::sys::error::{Error, Result, suggest};

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles/recipes");

pub fn names() -> impl Iterator<Item = &'static str> {
    RECIPES.dirs().filter_map(|folder| folder.path().to_str())
}

/// Each file's name and text.
pub fn files(name: &str) -> Result<Vec<(String, String)>> {
    let folder = RECIPES
        .dirs()
        .find(|it| it.path().as_os_str().eq_ignore_ascii_case(name));
    let folder = folder.ok_or_else(|| {
        Error::input(format!("there is no recipe `{name}`")).hint(suggest(name, names()))
    })?;
    let files = folder.files().filter_map(|file| {
        let name = file.path().file_name()?.to_str()?;
        Some((name.to_owned(), file.contents_utf8()?.to_owned()))
    });
    Ok(files.collect())
}
