//! The debhelper add-on of `dh/`: the parts that a source uses, and debian/flavors.conf, which they read.

use include_dir::{Dir, include_dir};

use super::{Tree, shipped_builds, shipped_packages};
use crate::buildsystem::{self, Library, VersionNode};
use crate::debian::control::Stanza;
use crate::debian::{MULTIARCH, relation, suite};
use crate::plan::{Build, Plan, Plans, Role};
use crate::profile::schema::{Coinstall, LibraryKind};
use crate::sys::text::{distinct, shell_word};

pub const PACKAGE: &str = "dh-sequence-debflavor";
/// Where the parts in use are copied, until a suite has the package.
pub const COPY: &str = "debian/dh-debflavor";
const INSTALLED: &str = "/usr/share/dh-debflavor";
pub const CONFIGURATION: &str = "flavors.conf";

pub const VENDOR_SHLIBS: &str = "vendor-shlibs";
/// The rules that few sources need, each with what tells that a build does.
const FURTHER_RULES: [(&str, Test); 2] = [
    ("gpu-targets.mk", |it| {
        !it.options.gpu_targets_command.is_empty()
    }),
    ("test-tools.mk", |it| it.options.tests_folder.is_some()),
];
type Test = fn(&Build) -> bool;

pub static SHARED: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/render/dh");

fn files_of(folder: &'static Dir) -> Vec<(&'static str, &'static str)> {
    let own = folder
        .files()
        .filter_map(|it| it.path().to_str().zip(it.contents_utf8()));
    own.chain(folder.dirs().flat_map(files_of)).collect()
}

/// The name and text of every part, of every build system.
pub fn parts() -> Vec<(&'static str, &'static str)> {
    let folders = buildsystem::ALL.map(|it| &it.1.facts().add_on);
    [&SHARED]
        .into_iter()
        .chain(folders)
        .flat_map(files_of)
        .collect()
}

/// Whether the suite has the package, or the profiles say that the maintainer's archive does.
pub fn is_packaged(plans: &Plans) -> bool {
    let plan = plans.common();
    let mut fields = plan.source.declared.control.iter();
    let names_it = |value: &str| {
        relation::parse(value)
            .concat()
            .iter()
            .any(|it| it.name == PACKAGE)
    };
    suite::traits(&plan.series).has_add_on
        || fields
            .any(|(field, value)| field.eq_ignore_ascii_case("Build-Depends") && names_it(value))
}

pub fn folder(plans: &Plans) -> &'static str {
    if is_packaged(plans) { INSTALLED } else { COPY }
}

fn has_build(plans: &Plans, test: Test) -> bool {
    let holds = |plan: &Plan| plan.builds().any(|it| it.available && test(it));
    !plans.architectures_where(holds).is_empty()
}

/// Whether a build may link libraries that were not packaged by Debian's rules.
pub(super) fn links_vendors(plans: &Plans) -> bool {
    has_build(plans, |it| {
        it.options.tool_folders().next().is_some()
            || it.is_outside_main
            || !it.apt_repositories.is_empty()
    })
}

pub(super) fn further_rules(plans: &Plans) -> Vec<&'static str> {
    let needed = FURTHER_RULES.iter().filter(|it| has_build(plans, it.1));
    needed.map(|it| it.0).collect()
}

/// Returns whether the source uses any part.
pub(super) fn add(plans: &Plans, tree: &mut Tree) -> bool {
    let (plan, lacks) = (plans.common(), plans.plain());
    let builds = Vec::from_iter(
        shipped_builds(plans)
            .into_iter()
            .map(|it| plan.request(it.1)),
    );
    let files = plan.system().files(&builds, lacks, folder(plans));
    if let Some((path, text)) = plan.system().facts().hook.zip(files.hook) {
        tree.add(path, text);
    }
    let mut used = files.add_on;
    if lacks.is_none() {
        tree.add(CONFIGURATION, configuration(plans));
        used.extend(files_of(&SHARED).into_iter().map(|it| it.0));
        let facts = plan.system().facts();
        used.retain(|it| match *it {
            "flavor-ld" => facts.installs,
            "flavor-cc" => {
                facts.is_watched() && has_build(plans, |it| it.options.needs_compiler_stand_in())
            }
            "Debflavor/Complete.pm" => facts.is_watched(),
            "makefiles.mk" => facts.builds_in_source,
            _ => true,
        });
    }
    used.retain(|it| *it != VENDOR_SHLIBS && FURTHER_RULES.iter().all(|part| part.0 != *it));
    used.extend(further_rules(plans));
    used.extend(links_vendors(plans).then_some(VENDOR_SHLIBS));
    for (name, text) in parts()
        .into_iter()
        .filter(|it| used.contains(&it.0) && !is_packaged(plans))
    {
        tree.add(
            &format!("{}/{name}", COPY.trim_start_matches("debian/")),
            text,
        );
    }
    !used.is_empty()
}

#[derive(Default)]
struct Paragraph(Stanza);

impl Paragraph {
    /// A field with no words is left out.
    fn set<S: AsRef<str>>(&mut self, field: &str, words: impl IntoIterator<Item = S>) {
        let words = words.into_iter().map(|it| shell_word(it.as_ref()));
        self.0.set(field, Vec::from_iter(words).join(" "));
    }

    fn unless(&mut self, field: &str, word: &str, default: &str) {
        self.set(field, (word != default).then_some(word));
    }
}

fn configuration(plans: &Plans) -> String {
    let plan = plans.common();
    let declared = &plan.source.declared;
    let unbound = |is_common: bool| {
        let packages = shipped_packages(plans)
            .map(|it| it.1)
            .filter(|it| it.flavor.is_none() && !it.is_independent());
        packages
            .filter(move |it| (it.role == Role::CommonDev) == is_common)
            .map(|it| &it.name)
    };
    let of_features = plan
        .flavors
        .iter()
        .flat_map(|it| &it.features)
        .flat_map(|it| &it.headers);
    let mut source = Paragraph::default();
    source.set("Format", ["1"]);
    source.set("Not-Installed", &declared.not_installed);
    source.set("Shared-Include", &plan.shared_include);
    source.set("Shared-Headers", &declared.shared_headers);
    source.set(
        "Flavor-Headers",
        distinct(declared.flavor_headers.iter().chain(of_features)),
    );
    source.set("Common-Package", unbound(true));
    source.set("Any-Flavor-Packages", unbound(false));

    let mut paragraphs = vec![source];
    for (index, build) in shipped_builds(plans) {
        let is_on_anywhere = |at: &usize| {
            !plans
                .architectures_where(|it| it.build(index).features[*at].on)
                .is_empty()
        };
        let absent = (0..build.features.len()).filter(|it| !is_on_anywhere(it));
        let mut own = Paragraph::default();
        own.set(
            if index < plan.flavors.len() {
                "Flavor"
            } else {
                "Standalone"
            },
            [&build.name],
        );
        own.set("Packages", &build.packages);
        own.set(
            "Upstream-Paths",
            build.keeps_upstream_paths.then_some("yes"),
        );
        own.set(
            "Plugins-Only",
            (!build.unshipped.is_empty()).then_some("yes"),
        );
        own.set("Tests-Folder", &build.options.tests_folder);
        own.set(
            "Absent-Headers",
            absent.flat_map(|it| &build.features[it].headers),
        );
        paragraphs.push(own);
        paragraphs.extend(
            build
                .all_libraries()
                .map(|it| library(plans, index, build, it)),
        );
        for program in &build.programs {
            let mut own = Paragraph::default();
            own.set("Program", [&program.name]);
            own.set("Crate", &program.krate);
            own.set("Writes-Manual", &program.writes_manual);
            paragraphs.push(own);
        }
    }
    Vec::from_iter(paragraphs.iter().map(|it| it.0.text())).join("\n")
}

fn library(plans: &Plans, index: usize, build: &Build, library: &Library) -> Paragraph {
    let (plan, declared) = (plans.common(), &library.declared);
    let is_alternative =
        plan.source.coinstall == Coinstall::Alternatives && index < plan.flavors.len();
    let mut own = Paragraph::default();
    own.set("Library", [&declared.name]);
    own.unless("Name", &library.name, &declared.name);
    own.set(
        "Id",
        is_alternative.then(|| format!("{}-{}", library.name, build.name)),
    );
    own.set(
        "Kind",
        match library.kind {
            LibraryKind::Public => None,
            LibraryKind::Private => Some("private"),
            LibraryKind::Plugin => Some("plugin"),
        },
    );
    own.set("Soversion", [&library.soversion]);
    own.set("Force-Soversion", library.forces_soversion.then_some("yes"));
    own.unless("Folder", &library.folder, &format!("usr/lib/{MULTIARCH}"));
    own.unless("Module", &library.pkg_config, &library.name);
    own.set("Upstream-Module", &declared.pkg_config);
    own.set("Public-Flags", library.public_flags());
    // A node for a feature that only some architectures have is empty on the others.
    let nodes = plans.group(|it| {
        Some(
            it.build(index)
                .all_libraries()
                .find(|it| it.index == library.index)?
                .version_nodes
                .clone(),
        )
    });
    own.set(
        "Version-Script",
        version_script(&distinct(nodes.into_iter().rev().flat_map(|it| it.1))),
    );
    let mut link_flags = Vec::from_iter(
        library
            .binds_itself
            .then(|| "-Bsymbolic-functions".to_owned()),
    );
    own.set("Implements", &declared.implements);
    if plan.system().facts().hook.is_none() {
        own.set("Force-Shared", declared.force_shared.then_some("yes"));
        link_flags.extend(declared.link_libraries.iter().map(|it| format!("-l{it}")));
        own.set("Crate", &declared.krate);
        own.set("Headers", &declared.headers);
        own.set("Header-Folder", &declared.header_folder);
        own.set("Cbindgen", &declared.cbindgen);
    }
    own.set("Link-Flags", link_flags);
    own
}

/// Features' nodes come last, because among wildcards the linker takes the last that matches.
fn version_script(nodes: &[VersionNode]) -> Option<String> {
    let names = distinct(nodes.iter().map(|it| &it.name))
        .into_iter()
        .enumerate();
    let texts = names.map(|(position, name)| {
        let symbols = distinct(
            nodes
                .iter()
                .filter(|it| it.name == *name)
                .flat_map(|it| it.symbols.clone()),
        );
        let hides_the_rest = position == 0 && !symbols.iter().any(|it| it == "*");
        let local = if hides_the_rest { " local: *;" } else { "" };
        format!("{name} {{ global: {};{local} }};", symbols.join("; "))
    });
    (!nodes.is_empty()).then(|| Vec::from_iter(texts).join(" ").trim().to_owned())
}
