//! A plan as text.

use std::fmt::{self, Display, Formatter};

use super::{Build, Plan, TestKind};
use crate::sys::text::distinct;
use crate::sys::ui::table;

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (name, version) = (&self.source.name, &self.source.version);
        let (suite, architecture) = (&self.suite, &self.architecture);
        writeln!(f, "{name} {version} for {suite} on {architecture}")?;
        for (kind, builds) in [("flavor", &self.flavors), ("standalone", &self.standalone)] {
            for build in builds {
                write!(f, "\n{kind} {}{build}", build.name)?;
            }
        }
        let shared = self.packages.iter().filter(|it| it.flavor.is_none());
        let shared: Vec<&str> = shared.map(|it| it.name.as_str()).collect();
        if !shared.is_empty() {
            writeln!(f, "\nwith every flavor: {}", shared.join(", "))?;
        }
        Ok(())
    }
}

impl Display for Build {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.reason {
            Some(reason) => writeln!(f, " (not built: {reason})")?,
            None if self.opt_in => writeln!(f, " (opt-in: built only when named)")?,
            None => writeln!(f)?,
        }
        let mut rows: Vec<[String; 2]> = Vec::new();
        let mut add = |label: &str, values: Vec<String>| {
            for (index, value) in values.into_iter().enumerate() {
                rows.push([format!("  {}", if index == 0 { label } else { "" }), value]);
            }
        };
        let joined =
            |values: &[String]| Vec::from_iter((!values.is_empty()).then(|| values.join(", ")));
        let choices = self.choices.iter();
        let choices = choices.map(|(axis, values)| format!("{axis} = {}", values.join(" and ")));
        add("choices", joined(&choices.collect::<Vec<_>>()));
        let features = self.features.iter().filter_map(|it| {
            let state = format!("{} is {}", it.name, if it.on { "on" } else { "off" });
            let explained = it.reason.as_ref().map(|why| format!("{state}: {why}"));
            explained.or(it.on.then_some(state))
        });
        add("features", features.collect());
        add("options", self.options.lines());
        let repositories = self
            .apt_repositories
            .iter()
            .map(|it| format!("{}: {} {}", it.name, it.uri, it.suite));
        add(
            "sources",
            joined(&self.apt_components)
                .into_iter()
                .chain(repositories)
                .collect(),
        );
        let sonames = self.libraries.iter().map(|it| it.soname.clone());
        add("soname", sonames.collect());
        add("packages", joined(&self.packages));
        let tests = self.tests.iter().map(|test| {
            let runs = distinct(test.runs.iter().map(|it| it.example.as_str()));
            match test.kind {
                TestKind::Link => test.name.clone(),
                TestKind::Import => format!("{}: {}", test.name, test.imports.join(", ")),
                _ => format!("{}: {}", test.name, runs.join(", ")),
            }
        });
        add("tests", tests.collect());
        add("note", self.notes.clone());
        f.write_str(&table(&rows))?;
        if !self.origins.is_empty() {
            self.explain(f)?;
        }
        Ok(())
    }
}

impl Build {
    fn explain(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let origins = self.origins.iter().map(|it| {
            let note = match (&it.note, it.applies) {
                (Some(note), true) => note.clone(),
                (Some(note), false) => format!("unused: {note}"),
                (None, _) => String::new(),
            };
            let setting = format!("    {} = {}", it.key, it.value);
            [setting, it.origin.clone(), note]
        });
        write!(f, "  origins\n{}", table(&origins.collect::<Vec<_>>()))?;
        let examples = self.examples.iter().map(|it| {
            let verdict = if it.included { "in" } else { "out" };
            let name = format!("    {}", it.name);
            [name, format!("{verdict}: {}", it.reason)]
        });
        if !self.examples.is_empty() {
            write!(f, "  examples\n{}", table(&examples.collect::<Vec<_>>()))?;
        }
        Ok(())
    }
}
