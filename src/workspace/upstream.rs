//! What an upstream lacks: as a build shows it, or until then as its build files suggest.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use regex_lite::escape;

use super::listing::Listing;
use crate::buildsystem::probe::{pattern, text_of};
use crate::buildsystem::{BuildSystem, Lack, Lacks, Library};
use crate::debian::{MULTIARCH, target};
use crate::plan::{Plan, Plans};
use crate::render::add_on;
use crate::sys::error::Result;
use crate::sys::text::fits;
use crate::sys::tree;

/// Whether the maintainer writes a file that must agree with the others on the use of the add-on.
pub fn is_settled_by_hand(plans: &Plans) -> bool {
    let declared = &plans.common().source.declared;
    declared.dh_args.is_some()
        || declared
            .hand_written
            .iter()
            .any(|it| it.trim_start_matches("debian/") == "rules" || it.ends_with(".install"))
}

/// Whether such a file was written for a debian/ with helpers.
pub fn is_bound_to_add_on(plans: &Plans) -> bool {
    let marks = [add_on::CONFIGURATION, "flavors/layout"];
    is_settled_by_hand(plans) && marks.iter().any(|it| Path::new("debian").join(it).exists())
}

/// Of the source in the current folder, with its patches.
pub fn seems_to_lack(plan: &Plan) -> Lacks {
    static GUESS: OnceLock<Lacks> = OnceLock::new();
    let (system, build) = (plan.system(), plan.request(&plan.flavors[0]));
    let guess = || system.seems_to_lack(&build, &build_files(system));
    GUESS.get_or_init(guess).clone()
}

/// Their text, as the patches would leave it. Those may not be applied yet.
fn build_files(system: &dyn BuildSystem) -> String {
    let built_mark = system.conventions().built_mark;
    let is_patch = |path: &Path| path.starts_with("debian/patches");
    let skips = |path: &Path| {
        let is_packaging = path.parent() == Some("debian".as_ref()) && !is_patch(path);
        is_packaging
            || path == ".git"
            || path == ".pc"
            || path == "target"
            || path.join(built_mark).exists()
    };
    let (mut own, mut patches) = (String::new(), String::new());
    for path in tree::walk(Path::new("."), &skips).unwrap_or_default() {
        if is_patch(&path) {
            patches += &(text_of(path) + "\n");
        } else if system.is_build_file(&path) {
            own += &(text_of(path) + "\n");
        }
    }
    let changed = |sign: char| patches.lines().filter_map(move |it| it.strip_prefix(sign));
    let removed = BTreeSet::from_iter(changed('-'));
    let kept = own
        .lines()
        .map(|it| if removed.contains(it) { ")" } else { it });
    Vec::from_iter(kept.chain(changed('+'))).join("\n")
}

/// What a build has installed, but for what the profiles leave out.
struct Installed<'a> {
    listing: &'a Listing,
    paths: Vec<&'a str>,
    libdir: String,
}

impl Installed<'_> {
    fn such(&self, regex: &str) -> Vec<&str> {
        let (regex, paths) = (pattern(regex), self.paths.iter().copied());
        paths.filter(|it| regex.is_match(it)).collect()
    }

    fn any_holds(&self, paths: &[&str], regex: &str) -> bool {
        let regex = pattern(regex);
        paths.iter().any(|it| regex.is_match(self.listing.text(it)))
    }

    fn library_lacks(&self, library: &Library, folder: &str, assumed: &Lacks) -> Option<Lack> {
        let [link, soname] = [&library.link, &library.soname].map(|it| format!("{folder}/{it}"));
        let own = self.such(&format!(r"/{}(\.|$)", escape(&library.link)));
        let is_named_right =
            |it: &&str| *it == link || format!("{it}.").starts_with(&format!("{soname}."));
        let is_right = own.contains(&&*soname)
            && self.listing.is_link(&link)
            && own.iter().all(is_named_right);
        // Once that is mended, it cannot be seen.
        match assumed.contains(&Lack::Soversion) {
            true if is_right => Some(Lack::Soversion),
            false if own == [&link] => Some(Lack::Soversion),
            _ => (!is_right).then_some(Lack::Layout),
        }
    }

    fn module_lacks(&self, library: &Library, needs_no_config: bool) -> Option<Lack> {
        let modules = self.such(r"/pkgconfig/[^/]+\.pc$");
        let own = format!("{}/pkgconfig/{}.pc", self.libdir, library.pkg_config);
        let links = format!(r"(?m)^Libs:.*-l{}( |$)", escape(&library.name));
        // A CMake config of ours would have to repeat them.
        let has_flags = self.any_holds(&modules, r"(?m)^Cflags:.*(\s-[^I]|-I\$\{includedir\}/\S)");
        if modules.is_empty() {
            Some(Lack::PkgConfig)
        } else if self.any_holds(&modules, "=native") || has_flags && !needs_no_config {
            Some(Lack::Layout)
        } else if modules.contains(&&*own) {
            None
        } else if self.any_holds(&modules, &links) {
            Some(Lack::PkgConfigName)
        } else {
            Some(Lack::Layout)
        }
    }

    fn config_lacks(&self, name: &str, configs: &[&str]) -> Option<Lack> {
        let place = format!("(lib|share)/(cmake/)?{}", escape(name));
        let movable = self.such(&format!(r"^usr/{place}/[^/]+\.cmake$"));
        let beside = self.such(&format!(r"^usr/(lib|share)/cmake/|^usr/{place}/.*\.cmake$"));
        // Only the way up to the prefix is mended.
        let names_its_place = self.any_holds(&movable, &format!(r"\}}/{place}\b|/\.\./\w"));
        let can_move =
            configs.iter().all(|it| movable.contains(it)) && beside == movable && !names_its_place;
        let multiarch = format!("{}/cmake/", self.libdir);
        if configs.is_empty() {
            Some(Lack::CmakeConfig)
        } else if self.any_holds(
            &self.such(r"\.cmake$"),
            r"(?i)import_check_files_for_.*/s?bin/",
        ) {
            // Programs go to a package of their own, which need not be installed.
            Some(Lack::Layout)
        } else if configs.iter().all(|it| it.starts_with(&multiarch)) {
            None
        } else if can_move && movable.iter().all(|it| it.contains("/cmake/")) {
            Some(Lack::MultiarchCmakeConfig)
        } else if can_move && !movable.iter().any(|it| it.contains("/cmake/")) {
            Some(Lack::CmakeFolder)
        } else {
            Some(Lack::Layout)
        }
    }
}

/// Of what the plan's one flavor has installed, where it was built as lacking `assumed`.
pub fn lacks(plan: &Plan, listing: &Listing, assumed: &Lacks) -> Result<Lacks> {
    const ODD_PLACES: &str =
        r"^usr/(local|doc|man|info|etc|lib32|lib64|(lib|share)/pkgconfig)/|\.la$";
    let triplet = target::multiarch(&plan.architecture)?.unwrap_or_default();
    let is_unwanted = |path: &Path| {
        let mut patterns = plan.source.declared.not_installed.iter();
        let path = path.to_string_lossy();
        patterns.any(|it| {
            fits(
                &it.trim_end_matches('/').replace(MULTIARCH, &triplet),
                &path,
            )
        })
    };
    let is_wanted = |path: &&str| !Path::new(path).ancestors().any(is_unwanted);
    let installed = Installed {
        listing,
        paths: listing.paths().filter(is_wanted).collect(),
        libdir: format!("usr/lib/{triplet}"),
    };
    let is_flat = !installed.such(r"^usr/lib/[^/]+\.(a|so[\d.]*)$").is_empty();
    let is_odd = !installed.such(ODD_PLACES).is_empty()
        || installed.such("^usr/include/").is_empty()
        || installed.paths.iter().any(|it| listing.is_device_code(it));
    let mut configs = installed.such(r"(Config|-config)\.cmake$");
    configs.retain(|it| !it.starts_with("usr/share/doc/"));

    let (libraries, folder) = (
        &plan.flavors[0].libraries,
        if is_flat {
            "usr/lib"
        } else {
            &installed.libdir
        },
    );
    let mut found = Lacks::from_iter(installed.config_lacks(&libraries[0].name, &configs));
    found.extend(is_flat.then_some(Lack::MultiarchLibraries));
    found.extend(is_odd.then_some(Lack::Layout));
    for library in libraries {
        found.extend(installed.library_lacks(library, folder, assumed));
        found.extend(installed.module_lacks(
            library,
            !configs.is_empty() || plan.system().facts().is_watched(),
        ));
    }
    Ok(Lack::those_of(
        Lack::NAMES.map(|it| (it.0, found.contains(&it.0))),
    ))
}
