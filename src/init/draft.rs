//! Writes a survey as short, commented profiles.

use std::fmt::Write;

use toml_edit::{Key, Value};

use super::cmake::switch;
use super::{Settings, Survey};
use crate::profile::schema::{BuildSystem, Library, LibraryKind, Package, PackageRole};
use crate::sys::text::{one_line, wrap};

const WIDTH: usize = 96;

/// Each file's name and text.
pub fn profiles(survey: &Survey) -> Vec<(String, String)> {
    vec![
        ("default.toml".to_owned(), flavor(survey)),
        ("project.toml".to_owned(), project(survey)),
    ]
}

#[derive(Default)]
struct Toml(String);

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

impl Toml {
    fn line(&mut self, text: impl AsRef<str>) {
        let _ = writeln!(self.0, "{}", text.as_ref());
    }

    fn comment(&mut self, text: &str) {
        let printable = text.replace(char::is_control, " ");
        wrap(&printable, WIDTH)
            .iter()
            .for_each(|line| self.line(format!("# {line}")));
    }

    fn set(&mut self, key: &str, value: &str, reason: &str) {
        let remark = if reason.is_empty() {
            String::new()
        } else {
            format!("  # {reason}")
        };
        self.line(format!("{key} = {value}{remark}"));
    }

    fn text(&mut self, key: &str, value: Option<&String>) {
        value.inspect(|it| self.set(key, &quoted(it), ""));
    }

    fn list<'a>(&mut self, key: &str, items: impl IntoIterator<Item = &'a String>, reason: &str) {
        let items: Vec<String> = items.into_iter().map(|it| quoted(it)).collect();
        match items.join(", ") {
            all if all.is_empty() => {}
            all if key.len() + all.len() < WIDTH => self.set(key, &format!("[{all}]"), reason),
            _ => self.set(
                key,
                &format!("[\n    {},\n]", items.join(",\n    ")),
                reason,
            ),
        }
    }

    fn fields<'a>(&mut self, fields: impl IntoIterator<Item = (&'a String, &'a String)>) {
        for (field, value) in fields {
            self.text(&format!("control.{}", Key::new(field)), Some(value));
        }
    }
}

fn project(survey: &Survey) -> String {
    let (about, mut toml) = (&survey.about, Toml::default());
    toml.comment("What is true of every flavor. Each other file here is one flavor. `debflavor plan --explain` shows what follows from them.");
    if !survey.review.is_empty() {
        toml.line("#\n# To review:");
    }
    for item in &survey.review {
        for (index, line) in wrap(&item.replace(char::is_control, " "), WIDTH)
            .iter()
            .enumerate()
        {
            toml.line(format!("# {} {line}", if index == 0 { "-" } else { " " }));
        }
    }
    toml.line("format = 1\n\n[source]");
    toml.text("name", Some(&about.name));
    toml.set(
        "build-system",
        if survey.build_system == BuildSystem::Cargo {
            "\"cargo\""
        } else {
            "\"cmake\""
        },
        "",
    );
    toml.text("directory", survey.directory.as_ref());
    toml.text("rust-version", survey.rust_version.as_ref());
    toml.text("homepage", about.homepage.as_ref());
    toml.text("summary", about.summary.as_ref());
    let paragraphs = about
        .description
        .iter()
        .flat_map(|it| it.split("\n\n"))
        .map(|it| wrap(it, WIDTH).join("\n"));
    toml.text(
        "description",
        Some(&paragraphs.collect::<Vec<_>>().join("\n\n")).filter(|it| !it.is_empty()),
    );
    toml.text("license", about.license.as_ref());
    toml.list("not-installed", &survey.not_installed, "");
    toml.list("hand-written", &survey.hand_written, "");
    toml.fields(&survey.control);

    survey
        .libraries
        .iter()
        .for_each(|it| library(it, &mut toml));
    for program in &survey.programs {
        toml.line("\n[[program]]");
        toml.text("name", Some(&program.name));
        toml.text("crate", program.krate.as_ref());
        toml.list("build.cargo-features", &program.build.cargo_features, "");
        toml.list("build.rustflags", &program.build.rustflags, "");
        toml.list("build.build-depends", &program.build.build_depends, "");
        program
            .build
            .check
            .inspect(|it| toml.set("build.check", &it.to_string(), ""));
    }
    if survey.settings != Settings::default() {
        settings(&survey.settings, &mut toml);
    }
    survey
        .packages
        .iter()
        .for_each(|(name, it)| package(name, it, &mut toml));
    toml.0
}

fn library(library: &Library, toml: &mut Toml) {
    toml.line("\n[[library]]");
    toml.text("name", Some(&library.name));
    toml.text("soversion", Some(&library.soversion));
    if library.kind == LibraryKind::Private {
        toml.set(
            "kind",
            "\"private\"",
            "upstream keeps it in a folder of its own",
        );
    }
    toml.text("target", library.target.as_ref());
    toml.text("crate", library.krate.as_ref());
    if library.force_shared {
        toml.set(
            "force-shared",
            "true",
            "upstream builds it only as a static library",
        );
    }
    if library.force_soversion {
        toml.set("force-soversion", "true", "upstream's is not a number");
    }
    toml.list(
        "link-libraries",
        &library.link_libraries,
        "upstream forgets them",
    );
    if !library.exports.is_empty() {
        toml.list(
            "exports",
            &library.exports,
            "with these the build links it, under our soname",
        );
        toml.set("symbol-versions", "false", "");
    }
    toml.list("headers", &library.headers, "");
    toml.text("cbindgen", library.cbindgen.as_ref());
    toml.text("header-folder", library.header_folder.as_ref());
    toml.text("pkg-config", library.pkg_config.as_ref());
    if let Some(settings) = &library.standalone {
        toml.set(
            "standalone.cargo-features",
            &Value::from_iter(&settings.cargo_features).to_string(),
            "",
        );
    }
}

fn option_value(value: &str) -> String {
    match switch(value).filter(|_| value.len() > 1) {
        Some(on) => on.to_string(),
        None => quoted(value),
    }
}

fn settings(settings: &Settings, toml: &mut Toml) {
    toml.line("\n[build]");
    for (name, option) in &settings.cmake {
        toml.set(
            &format!("cmake.{}", Key::new(name)),
            &option_value(&option.value),
            &option.reason,
        );
    }
    let lists = [
        ("cargo-features", &settings.cargo_features),
        ("cflags", &settings.cflags),
        ("cxxflags", &settings.cxxflags),
        ("ldflags", &settings.ldflags),
        ("drop-flags", &settings.drop_flags),
        ("leave-out", &settings.leave_out),
        ("rustflags", &settings.rustflags),
    ];
    lists
        .into_iter()
        .for_each(|(key, items)| toml.list(key, items, ""));
    toml.list("build-depends", &settings.build_depends, "");
    toml.list("dev-depends", &settings.dev_depends, "");
    settings
        .unchecked
        .as_ref()
        .inspect(|reason| toml.set("check", "false", reason));
    toml.list("check-options", &settings.check_options, "");
    toml.list("check-depends", &settings.check_depends, "");
    toml.list("check-args", &settings.check_args, "");
}

fn package(name: &str, package: &Package, toml: &mut Toml) {
    toml.line(format!("\n[package.{}]", Key::new(name)));
    toml.text("rename", package.rename.as_ref());
    match package.role {
        PackageRole::Doc => toml.set("role", "\"doc\"", ""),
        PackageRole::Data => toml.set("role", "\"data\"", ""),
        PackageRole::Tools => {}
    }
    toml.list("install", &package.install, "");
    toml.text("summary", package.summary.as_ref());
    toml.text("description", package.description.as_ref());
    toml.fields(&package.control);
}

fn flavor(survey: &Survey) -> String {
    const SHOWN: usize = 20;
    let mut toml = Toml::default();
    toml.comment("The flavor that keeps upstream's names. For another, add a file such as fast.toml with the settings that differ: its libraries and packages gain `-fast`.");
    if !survey.choices.is_empty() {
        toml.line("#\n# Upstream's options, at their defaults:");
    }
    for choice in survey.choices.iter().take(SHOWN) {
        let help = one_line(&choice.help.replace(char::is_control, " "));
        let help: String = wrap(&help, 60).into_iter().next().unwrap_or_default();
        toml.set(
            &format!("# cmake.{}", choice.name),
            &option_value(&one_line(&choice.value)),
            &help,
        );
    }
    if !survey.features.is_empty() {
        toml.line("#\n# Upstream's features that are off:");
        toml.line(format!(
            "# cargo-features = {}",
            Value::from_iter(&survey.features)
        ));
    }
    if survey.choices.len() > SHOWN {
        toml.comment(&format!(
            "`cmake -LH` lists {} more.",
            survey.choices.len() - SHOWN
        ));
    }
    toml.0
}
