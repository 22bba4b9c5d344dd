//! Writes what a probe found as short, commented profiles.

use serde::Serialize;
use toml_edit::{Key, Value};

use crate::buildsystem::probe::findings::{Findings, Settings};
use crate::buildsystem::probe::is_among;
use crate::buildsystem::probe::switches::switch;
use crate::profile::schema::{Library, LibraryKind, Package, PackageRole};
use crate::sys::text::{one_line, wrap};

const WIDTH: usize = 96;

/// Each file's name and text.
pub fn profiles(found: &Findings) -> Vec<(String, String)> {
    vec![
        ("default.toml".to_owned(), flavor(found)),
        ("project.toml".to_owned(), project(found)),
    ]
}

#[derive(Default)]
struct Toml(String);

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// A choice as profiles spell it.
fn spelled(choice: impl Serialize) -> String {
    let word = serde_json::json!(choice);
    word.as_str().unwrap_or_default().to_owned()
}

fn filled(text: &str, width: usize) -> Vec<String> {
    wrap(&text.replace(char::is_control, " "), width)
}

impl Toml {
    fn line(&mut self, text: impl AsRef<str>) {
        self.0.extend([text.as_ref(), "\n"]);
    }

    fn comment(&mut self, text: &str) {
        self.line(format!("# {}", filled(text, WIDTH).join("\n# ")));
    }

    fn set(&mut self, key: &str, value: &str, reason: &str) {
        let gap = if reason.is_empty() { "" } else { "  # " };
        self.line(format!("{key} = {value}{gap}{reason}"));
    }

    fn text<'a>(&mut self, key: &str, value: impl Into<Option<&'a String>>) {
        value.into().inspect(|it| self.set(key, &quoted(it), ""));
    }

    fn list<'a>(&mut self, key: &str, items: impl IntoIterator<Item = &'a String>, reason: &str) {
        let items: Vec<String> = items.into_iter().map(|it| quoted(it)).collect();
        let list = match items.join(", ") {
            all if all.is_empty() => return,
            all if key.len() + all.len() < WIDTH => format!("[{all}]"),
            _ => format!("[\n    {},\n]", items.join(",\n    ")),
        };
        self.set(key, &list, reason);
    }

    fn option(&mut self, key: &str, value: &str, reason: &str) {
        // Upstream may write another word for a state, such as TRUE, into its files.
        let is_switch = !key.starts_with("make.") && is_among(value, "ON OFF")
            || key.contains("meson.") && is_among(value, "true false");
        let state = switch(value).filter(|_| is_switch);
        self.set(
            key,
            &state.map_or(quoted(value), |it| it.to_string()),
            reason,
        );
    }

    fn fields<'a>(&mut self, fields: impl IntoIterator<Item = (&'a String, &'a String)>) {
        for (field, value) in fields {
            self.text(&format!("control.{}", Key::new(field)), value);
        }
    }
}

fn project(found: &Findings) -> String {
    let (about, mut toml) = (&found.about, Toml::default());
    let key = crate::buildsystem::of(found.build_system).conventions().key;
    toml.comment("What is true of every flavor. Each other file here is one flavor. `debflavor plan --explain` shows what follows from them.");
    if !found.review.is_empty() {
        toml.line("#\n# To review:");
    }
    for item in &found.review {
        toml.line(format!("# - {}", filled(item, WIDTH).join("\n#   ")));
    }
    toml.line("format = 1\n\n[source]");
    toml.text("name", &about.name);
    toml.text("build-system", &spelled(found.build_system));
    toml.text("directory", &found.directory);
    if let Some(command) = &found.autoreconf {
        toml.set("autoreconf", &Value::from_iter(command).to_string(), "");
    }
    toml.text("configure-script", &found.configure_script);
    toml.text("rust-version", &found.rust_version);
    toml.text("homepage", &about.homepage);
    toml.text("summary", &about.summary);
    let paragraphs = about.description.iter().flat_map(|it| it.split("\n\n"));
    let description = Vec::from_iter(paragraphs.map(|it| wrap(it, WIDTH).join("\n"))).join("\n\n");
    toml.text(
        "description",
        Some(&description).filter(|it| !it.is_empty()),
    );
    toml.text("license", &about.license);
    toml.list("not-installed", &found.not_installed, "");
    toml.list("hand-written", &found.hand_written, "");
    found
        .compat
        .inspect(|it| toml.set("compat", &it.to_string(), ""));
    toml.text("maint-options", &found.maint_options);
    if let Some(words) = &found.dh_args {
        toml.set("dh-args", &Value::from_iter(words).to_string(), "");
    }
    toml.fields(&found.control);
    toml.text("rules", &found.rules);

    for it in &found.libraries {
        library(it, &mut toml);
        if let Some(features) = found.standalone.get(&it.name).map(Value::from_iter) {
            toml.set(&format!("standalone.{key}"), &features.to_string(), "");
        }
    }
    for program in &found.programs {
        toml.line("\n[[program]]");
        toml.text("name", &program.name);
        toml.text("crate", &program.krate);
        toml.list("build.rustflags", &program.build.rustflags, "");
        toml.list("build.build-depends", &program.build.build_depends, "");
        (program.build.check).inspect(|it| toml.set("build.check", &it.to_string(), ""));
    }
    if found.settings != Settings::default() {
        toml.line("\n[build]");
        settings(&found.settings, key, &mut toml);
    }
    for (name, own) in found
        .by_architecture
        .iter()
        .filter(|it| *it.1 != Settings::default())
    {
        toml.line(format!("\n[build.arch.{name}]"));
        settings(own, key, &mut toml);
    }
    for (name, it) in &found.packages {
        package(name, it, &mut toml);
    }
    toml.0
}

fn library(library: &Library, toml: &mut Toml) {
    toml.line("\n[[library]]");
    toml.text("name", &library.name);
    toml.text("soversion", &library.soversion);
    if library.kind == LibraryKind::Private {
        toml.line("kind = \"private\"  # upstream keeps it in a folder of its own");
    }
    toml.text("beside", &library.beside);
    toml.text("target", &library.target);
    toml.text("crate", &library.krate);
    if library.force_shared {
        toml.line("force-shared = true  # upstream builds it only as a static library");
    }
    if library.force_soversion {
        toml.line("force-soversion = true  # upstream's is not a number");
    }
    toml.list(
        "link-libraries",
        &library.link_libraries,
        "upstream forgets them",
    );
    if !library.exports.is_empty() {
        let reason = "with these the build links it, under our soname";
        toml.list("exports", &library.exports, reason);
        toml.line("symbol-versions = false");
    }
    toml.list("headers", &library.headers, "");
    toml.text("cbindgen", &library.cbindgen);
    toml.text("header-folder", &library.header_folder);
    toml.text("pkg-config", &library.pkg_config);
}

fn settings(settings: &Settings, key: &str, toml: &mut Toml) {
    for (name, it) in &settings.options {
        toml.option(&format!("{key}.{}", Key::new(name)), &it.value, &it.reason);
    }
    for (name, it) in &settings.variables {
        toml.option(&format!("make.{}", Key::new(name)), &it.value, &it.reason);
    }
    if settings.force_flags {
        toml.set(
            "force-flags",
            "true",
            "upstream's build passes over Debian's flags",
        );
    }
    toml.list(key, &settings.features, "");
    for (list, items) in &settings.lists {
        toml.list(&spelled(list), items, "");
    }
    toml.list("build-depends", &settings.build_depends, "");
    toml.list("dev-depends", &settings.dev_depends, "");
    if let Some(reason) = &settings.unchecked {
        toml.set("check", "false", reason);
    }
    toml.text("check-target", &settings.check_target);
    toml.list("check-options", &settings.check_options, "");
    toml.list("check-depends", &settings.check_depends, "");
    toml.list("check-args", &settings.check_args, "");
}

fn package(name: &str, package: &Package, toml: &mut Toml) {
    toml.line(format!("\n[package.{}]", Key::new(name)));
    toml.text("rename", &package.rename);
    if package.verbatim {
        toml.line("verbatim = true");
    }
    if package.role != PackageRole::default() {
        toml.text("role", &spelled(package.role));
    }
    toml.list("install", &package.install, "");
    toml.list("imports", &package.imports, "");
    toml.text("summary", &package.summary);
    toml.text("description", &package.description);
    toml.fields(&package.control);
}

fn flavor(found: &Findings) -> String {
    const SHOWN: usize = 20;
    let conventions = crate::buildsystem::of(found.build_system).conventions();
    let (key, mut toml) = (conventions.key, Toml::default());
    toml.comment("The flavor that keeps upstream's names. For another, add a file such as fast.toml with the settings that differ: its libraries and packages gain `-fast`.");
    let mut open = found.choices.clone();
    open.retain(|it| !it.is_advanced && !found.settings.has(&it.name));
    if !open.is_empty() {
        toml.line("#\n# Upstream's options, at their defaults:");
    }
    for it in open.iter().take(SHOWN) {
        let help = filled(&it.help, 60).into_iter().next().unwrap_or_default();
        toml.option(&format!("# {key}.{}", it.name), &one_line(&it.value), &help);
    }
    if !found.features.is_empty() {
        toml.line("#\n# Upstream's features that are off:");
        toml.line(format!("# {key} = {}", Value::from_iter(&found.features)));
    }
    if let Some(more @ 1..) = open.len().checked_sub(SHOWN) {
        toml.comment(&format!("`{}` lists {more} more.", conventions.lister));
    }
    toml.0
}
