//! What follows from the keys of `schema`, without a plan.

use indexmap::IndexMap;

use super::abi_rules::Override;
use super::schema::*;
use crate::gpu::APIS;

impl BuildSystem {
    /// As profiles spell it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Project {
    /// Whether its own table takes the place of a built-in back end that has a toolchain.
    pub fn replaces(&self, backend: &str) -> bool {
        APIS.get(backend).is_some_and(|it| !it.toolchain.is_empty())
            && (self.backend.get(backend)).is_some_and(Backend::has_own_probe)
    }

    /// The only architectures that have these settings: those that they name, or else those of their toolchain.
    pub fn architectures_of<'a>(&self, settings: &'a Settings) -> &'a [String] {
        let brought = crate::gpu::toolchains()
            .filter(|(api, _)| settings.has_capability(api) && !self.replaces(api));
        let lists = brought.map(|(_, it)| &it.architectures);
        let mut lists = [&settings.architectures].into_iter().chain(lists);
        lists.find(|it| !it.is_empty()).map_or(&[], Vec::as_slice)
    }
}

impl Source {
    /// Whether `rules` takes the place of one of debhelper's commands, for all packages or for those of an architecture.
    pub fn overrides(&self, command: &str) -> bool {
        let lines = self.rules.iter().flat_map(|it| it.lines());
        let heads = lines
            .filter(|it| !it.starts_with(['\t', '#']))
            .filter_map(|it| it.split_once(':'));
        let mut targets = heads.flat_map(|it| it.0.split_whitespace());
        targets.any(|it| it.trim_end_matches("-arch").strip_prefix("override_") == Some(command))
    }
}

impl Library {
    pub fn is_set(&self) -> bool {
        self.name.contains('*')
    }
}

impl Restriction {
    /// As autopkgtest spells it.
    pub fn name(self) -> String {
        let spelt = serde_json::json!(self);
        spelt.as_str().unwrap_or_default().to_owned()
    }
}

impl Example {
    /// Its own file, and then the others.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.source).chain(&self.files)
    }

    pub fn name(&self) -> &str {
        let file = self.source.rsplit('/').next().unwrap_or_default();
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        self.name.as_deref().unwrap_or(stem)
    }
}

impl Backend {
    pub fn has_own_probe(&self) -> bool {
        self.probe.is_some() || !self.probe_command.is_empty()
    }
}

impl Settings {
    pub fn has_capability(&self, name: &str) -> bool {
        self.provides.iter().any(|it| it == name)
    }

    /// The table of upstream's options with this key.
    pub fn options(&self, table: &str) -> &IndexMap<String, OptionValue> {
        match table {
            "cmake" => &self.cmake,
            "meson" => &self.meson,
            "configure" => &self.configure,
            _ => &self.make,
        }
    }

    /// The tables of settings that hold under a condition, in the order in which they apply.
    pub fn conditional(&self) -> [(&'static str, &IndexMap<String, Self>); 3] {
        [
            ("upstream", &self.upstream),
            ("suite", &self.suite),
            ("arch", &self.arch),
        ]
    }
}

impl OptionValue {
    /// As a table of options spells it.
    pub fn spelled(&self, table: &str) -> String {
        let (on, off, separator) = match table {
            "cmake" => ("ON", "OFF", ";"),
            "make" => ("1", "0", " "),
            _ => ("true", "false", ","),
        };
        match self {
            Self::Switch(true) => on.to_owned(),
            Self::Switch(false) => off.to_owned(),
            Self::Text(text) => text.clone(),
            Self::List(items) => items.join(separator),
        }
    }

    /// The other state, if it is a switch or one of Meson's features.
    pub fn opposite(&self, table: &str) -> Option<Self> {
        match self {
            Self::Switch(on) => Some(Self::Switch(!on)),
            Self::Text(text) if table == "meson" && text == "enabled" => {
                Some(Self::Text("disabled".to_owned()))
            }
            Self::Text(text) if table == "meson" && text == "disabled" => {
                Some(Self::Text("enabled".to_owned()))
            }
            _ => None,
        }
    }
}

impl AbiOverride {
    pub fn read(&self) -> crate::sys::error::Result<Override> {
        Override::new(&self.rule, &self.subject, self.set_aside, &self.reason)
    }
}

impl Waiver {
    /// From `FINDING` or `FINDING:SUBJECT`, as a command line gives it.
    pub fn of(what: &str, reason: &str) -> Self {
        let parts = what.split_once(':');
        Self {
            finding: parts.map_or(what, |(name, _)| name).to_owned(),
            subject: parts.map(|(_, subject)| subject.to_owned()),
            reason: reason.to_owned(),
        }
    }
}
