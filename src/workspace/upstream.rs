//! What an upstream lacks: as a build shows it, or until then as its build files suggest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use regex_lite::Regex;

use crate::buildsystem::Library;
use crate::buildsystem::{Lack, Lacks};
use crate::debian::{MULTIARCH, target};
use crate::plan::Plan;
use crate::plan::Plans;
use crate::render::add_on;
use crate::sys::error::Result;
use crate::sys::text::fits;
use crate::sys::{files, tree};

const MAX_FILE_BYTES: u64 = 4 << 20;

fn read(path: &Path) -> String {
    files::read_lossy(path, MAX_FILE_BYTES).unwrap_or_default()
}

/// Whether the maintainer writes a file that must agree with the others on the use of the add-on.
pub fn is_settled_by_hand(plans: &Plans) -> bool {
    let mut own = plans.common().source.declared.hand_written.iter();
    own.any(|it| it.trim_start_matches("debian/") == "rules" || it.ends_with(".install"))
}

/// Whether such a file was written for a debian/ with helpers.
pub fn is_bound_to_add_on(plans: &Plans) -> bool {
    let marks = [add_on::CONFIGURATION, "flavors/layout"];
    is_settled_by_hand(plans) && marks.iter().any(|it| Path::new("debian").join(it).exists())
}

/// Of the source in the current folder, with its patches.
pub fn seems_to_lack(plan: &Plan) -> Lacks {
    let system = plan.system();
    static GUESS: OnceLock<Lacks> = OnceLock::new();
    let is_patch = |path: &Path| path.starts_with("debian/patches");
    let skips = |path: &Path| {
        let is_hidden = path
            .file_name()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
        let is_built = system
            .facts()
            .configuration
            .is_some_and(|it| path.join(it).exists());
        is_hidden
            || is_built
            || path == "target"
            || path.parent() == Some("debian".as_ref()) && !is_patch(path)
    };
    let guess = || {
        let paths = tree::walk(Path::new("."), &skips).unwrap_or_default();
        let text_of = |is_wanted: &dyn Fn(&Path) -> bool| {
            paths
                .iter()
                .filter(|it| is_wanted(it))
                .map(|it| read(it) + "\n")
                .collect::<String>()
        };
        let (own, patches) = (text_of(&|it| system.is_build_file(it)), text_of(&is_patch));
        // The patches may not be applied yet.
        let changed = |sign: char| patches.lines().filter_map(move |it| it.strip_prefix(sign));
        let removed = BTreeSet::from_iter(changed('-'));
        let lines = own
            .lines()
            .map(|it| if removed.contains(it) { ")" } else { it })
            .chain(changed('+'));
        system.seems_to_lack(
            &plan.request(&plan.flavors[0]),
            &Vec::from_iter(lines).join("\n"),
        )
    };
    GUESS.get_or_init(guess).clone()
}

/// Of what the plan's one flavor has installed under `root`, where it was built as lacking `assumed`.
pub fn lacks(plan: &Plan, root: &Path, assumed: &Lacks) -> Result<Lacks> {
    let matches = |pattern: &str, text: &str| Regex::new(pattern).is_ok_and(|it| it.is_match(text));
    let triplet = target::multiarch(&plan.architecture)?.unwrap_or_default();
    let unwanted = plan
        .source
        .declared
        .not_installed
        .iter()
        .map(|it| it.trim_end_matches('/').replace(MULTIARCH, &triplet));
    let unwanted = Vec::from_iter(unwanted);
    let is_unwanted = |path: &Path| unwanted.iter().any(|it| fits(it, &path.to_string_lossy()));
    let paths = if root.exists() {
        tree::walk(root, &is_unwanted)?
    } else {
        Default::default()
    };
    let paths = Vec::from_iter(paths.iter().map(|it| it.to_string_lossy().into_owned()));
    let such = |pattern: &str| Vec::from_iter(paths.iter().filter(|it| matches(pattern, it)));
    let text_of = |paths: &[&String]| {
        paths
            .iter()
            .map(|it| read(&root.join(it)))
            .collect::<String>()
    };
    let (libraries, libdir) = (&plan.flavors[0].libraries, format!("usr/lib/{triplet}"));

    let is_flat = !such(r"^usr/lib/[^/]+\.(a|so[\d.]*)$").is_empty();
    let folder = if is_flat { "usr/lib" } else { &libdir };
    let (mut is_unversioned, mut is_amiss) = (assumed.contains(&Lack::Soversion), false);
    for library in libraries {
        let [link, soname] = [&library.link, &library.soname].map(|it| format!("{folder}/{it}"));
        let own = such(&format!(r"/{}(\.|$)", regex_lite::escape(&library.link)));
        if own == [&link] && !assumed.contains(&Lack::Soversion) {
            is_unversioned = true;
        } else {
            let is_named_right =
                |it: &&String| **it == link || format!("{it}.").starts_with(&format!("{soname}."));
            is_amiss |= !own.contains(&&soname)
                || !root.join(&link).is_symlink()
                || !own.iter().all(is_named_right);
        }
    }

    let modules = such(r"/pkgconfig/[^/]+\.pc$");
    let is_misnamed = |it: &&Library| {
        !modules.is_empty()
            && !modules.contains(&&format!("{libdir}/pkgconfig/{}.pc", it.pkg_config))
    };
    let misnamed = Vec::from_iter(libraries.iter().filter(is_misnamed));
    let is_linked = |it: &&Library| {
        matches(
            &format!(r"(?m)^Libs:.*-l{}( |$)", regex_lite::escape(&it.name)),
            &text_of(&modules),
        )
    };
    is_amiss |= !misnamed.iter().all(is_linked);
    let mut configs = such(r"(Config|-config)\.cmake$");
    configs.retain(|it| !it.starts_with("usr/share/doc/"));
    // A config of ours would have to repeat the flags.
    let flags = if configs.is_empty() {
        r"=native|(?m)^Cflags:.*(-[^I\s]|-I\S*(/|include\b))"
    } else {
        "=native"
    };
    is_amiss |= matches(flags, &text_of(&modules));

    let name = regex_lite::escape(&libraries[0].name);
    let movable = such(&format!(r"^usr/(lib|share)/(cmake/)?{name}/[^/]+\.cmake$"));
    let is_placed = |it: &&String| it.starts_with(&format!("{libdir}/cmake/"));
    let is_moved = !configs.iter().all(is_placed);
    if is_moved {
        let folder = PathBuf::from(configs[0])
            .with_file_name("")
            .display()
            .to_string();
        let is_alone = paths.iter().all(|it| {
            !it.starts_with(&folder)
                || movable.contains(&it)
                || !folder.contains("/cmake/") && !it.ends_with(".cmake")
        });
        // Only the way up to the prefix is mended.
        let names_its_place = matches(
            &format!(r"\}}/(lib|share)/(cmake/)?{name}\b|/\.\./\w"),
            &text_of(&movable),
        );
        is_amiss |= !configs.iter().all(|it| movable.contains(it)) || !is_alone || names_its_place;
    }
    // Programs go to a package of their own, which need not be installed.
    is_amiss |= matches(
        r"(?i)import_check_files_for_.*/s?bin/",
        &text_of(&such(r"\.cmake$")),
    );
    is_amiss |=
        !such(r"^usr/(local|doc|man|info|etc|lib32|lib64|(lib|share)/pkgconfig)/|\.la$").is_empty();
    is_amiss |= such("^usr/include/").is_empty()
        || is_flat && paths.iter().any(|it| it.starts_with(&libdir));
    Ok(Lack::those_of([
        (Lack::Soversion, is_unversioned),
        (Lack::MultiarchLibraries, is_flat),
        (Lack::PkgConfig, modules.is_empty()),
        (Lack::PkgConfigName, !misnamed.is_empty()),
        (Lack::CmakeConfig, configs.is_empty()),
        (Lack::MultiarchCmakeConfig, is_moved),
        (Lack::Layout, is_amiss),
    ]))
}
