//! A hand-written debian/rules as a list of statements, some of which can be taken out.

use crate::buildsystem::probe::{is_among, pattern};

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    /// It assigns to or exports this variable.
    Variable(String),
    /// The first line of a rule for these targets.
    Rule(Vec<String>),
    /// A command of the rule for these targets.
    Command(Vec<String>),
    If,
    Else,
    EndIf,
    Other,
}

#[derive(Clone, Debug)]
struct Statement {
    kind: Kind,
    /// The comments and blank lines before it.
    lead: String,
    text: String,
    /// How many conditionals it stands in.
    depth: usize,
}

#[derive(Clone, Debug)]
pub struct Makefile(Vec<Statement>);

impl Statement {
    fn is_of(&self, target: &str) -> bool {
        matches!(&self.kind, Kind::Rule(all) | Kind::Command(all) if all.iter().any(|it| it == target))
    }

    fn names(&self, variable: &str) -> bool {
        let mut words = self.text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|it| it == variable)
    }

    fn sets(&self, variable: &str) -> bool {
        matches!(&self.kind, Kind::Variable(name) if name == variable)
    }
}

impl Makefile {
    pub fn parse(text: &str) -> Self {
        let variable = pattern(r"^\s*(?:(?:export\s+)?(\w+)\s*(?:[:+?!]|::)?=|export\s+(\w+)\s*$)");
        let rule = pattern(r"^([^\t:=#][^:=#]*)::?($|[^=])");
        let (mut statements, mut lead, mut targets, mut depth) =
            (Vec::new(), String::new(), Vec::new(), 0usize);
        let mut lines = text
            .split_inclusive('\n')
            .skip_while(|it| it.starts_with("#!"));
        while let Some(first) = lines.next() {
            let (mut text, word) = (
                first.to_owned(),
                first
                    .split([' ', '\t', '\n', '('])
                    .find(|it| !it.is_empty())
                    .unwrap_or_default(),
            );
            let is_open = |text: &str| {
                text.ends_with("\\\n") || word == "define" && !text.trim_end().ends_with("endef")
            };
            while let Some(next) = is_open(&text).then(|| lines.next()).flatten() {
                text += next;
            }
            let kind = match () {
                () if word.is_empty() || word.starts_with('#') => {
                    lead += &text;
                    continue;
                }
                () if text.starts_with('\t') && !targets.is_empty() => {
                    Kind::Command(targets.clone())
                }
                () if is_among(word, "ifeq ifneq ifdef ifndef") => Kind::If,
                () if word == "else" => Kind::Else,
                () if word == "endif" => Kind::EndIf,
                () => {
                    let name = variable
                        .captures(&text)
                        .and_then(|it| it.get(1).or(it.get(2)));
                    let heads = rule
                        .captures(&text)
                        .filter(|_| name.is_none() && word != "define");
                    targets = Vec::from_iter(
                        heads
                            .iter()
                            .flat_map(|it| it[1].split_whitespace().map(str::to_owned)),
                    );
                    match name {
                        Some(name) => Kind::Variable(name.as_str().to_owned()),
                        None if targets.is_empty() => Kind::Other,
                        None => Kind::Rule(targets.clone()),
                    }
                }
            };
            depth = depth.saturating_sub(usize::from(kind == Kind::EndIf));
            let opens = usize::from(kind == Kind::If);
            statements.push(Statement {
                kind,
                lead: std::mem::take(&mut lead),
                text,
                depth,
            });
            depth += opens;
        }
        Self(statements)
    }

    pub fn targets(&self) -> Vec<&str> {
        let heads = self.0.iter().filter_map(|it| match &it.kind {
            Kind::Rule(targets) => Some(targets),
            _ => None,
        });
        crate::sys::text::distinct(heads.flatten().map(String::as_str))
    }

    /// A target's commands, if it has one rule, which is its alone, holds always, and has no prerequisites.
    pub fn commands(&self, target: &str) -> Option<Vec<&str>> {
        let (heads, commands): (Vec<_>, Vec<_>) = self
            .0
            .iter()
            .filter(|it| it.is_of(target))
            .partition(|it| matches!(it.kind, Kind::Rule(_)));
        let is_bare = |it: &Statement| {
            it.depth == 0 && it.text.trim().strip_suffix(':').map(str::trim) == Some(target)
        };
        matches!(heads[..], [head] if is_bare(head))
            .then(|| commands.iter().map(|it| it.text.trim()).collect())
    }

    /// Whether all of a target's commands run under any condition.
    pub fn is_unconditional(&self, target: &str) -> bool {
        self.0.iter().all(|it| !it.is_of(target) || it.depth == 0)
    }

    /// Takes out a rule, but for the commands before and after those that `is_main`, which get hooks of debhelper's.
    pub fn remove_rule(&mut self, target: &str, is_main: impl Fn(&str) -> bool) {
        let (mut hook, mut kept, mut freed) = ("before", Vec::<Statement>::new(), Vec::new());
        for mut statement in std::mem::take(&mut self.0) {
            if !statement.is_of(target) {
                kept.push(statement);
            } else if matches!(statement.kind, Kind::Rule(_)) || is_main(&statement.text) {
                hook = if matches!(statement.kind, Kind::Rule(_)) {
                    hook
                } else {
                    "after"
                };
                freed.push(statement);
            } else {
                let name = vec![target.replace("override", &format!("execute_{hook}"))];
                statement.kind = Kind::Command(name.clone());
                if kept.last().is_none_or(|it| it.kind != statement.kind) {
                    let text = format!("{}:\n", name[0]);
                    kept.push(Statement {
                        kind: Kind::Rule(name),
                        lead: "\n".to_owned(),
                        text,
                        depth: 0,
                    });
                }
                kept.push(statement);
            }
        }
        self.0 = kept;
        self.tidy(freed);
    }

    /// Takes out all that sets a variable, unless something else reads it. Tells whether it did.
    pub fn remove_variable(&mut self, name: &str) -> bool {
        let is_free = self.0.iter().all(|it| it.sets(name) || !it.names(name));
        let freed = Vec::from_iter(self.0.extract_if(.., |it| is_free && it.sets(name)));
        self.tidy(freed);
        is_free
    }

    /// Takes out what only the `freed` statements needed: variables, and conditionals that are now empty.
    fn tidy(&mut self, mut freed: Vec<Statement>) {
        loop {
            let is_idle = |name: &String| {
                let is_private = |it: &Statement| !it.text.trim_start().starts_with("export");
                let is_dpkgs = name.starts_with("DEB_")
                    && !name.contains("_HOST_")
                    && !name.contains("_CONFIGURE_")
                    || name.ends_with("FLAGS") && !name.contains('_');
                !is_dpkgs
                    && freed.iter().any(|it| it.names(name))
                    && self.0.iter().all(|it| {
                        if it.sets(name) {
                            is_private(it)
                        } else {
                            !it.names(name)
                        }
                    })
            };
            let idle = self.0.iter().find_map(|it| match &it.kind {
                Kind::Variable(name) if is_idle(name) => Some(name.clone()),
                _ => None,
            });
            let end_of_empty = |at: usize| {
                let end = (at + 1..self.0.len()).find(|it| self.0[*it].kind != Kind::Else)?;
                (self.0[at].kind == Kind::If && self.0[end].kind == Kind::EndIf).then_some(at..=end)
            };
            match (idle, (0..self.0.len()).find_map(end_of_empty)) {
                (Some(name), _) => freed.extend(self.0.extract_if(.., |it| it.sets(&name))),
                (None, Some(range)) => freed.extend(self.0.drain(range)),
                (None, None) => return,
            }
        }
    }

    /// What is left, without the inclusions that the generated rules have.
    pub fn text(&self) -> String {
        let ours =
            pattern(r"^-?include\s+/usr/share/dpkg/(architecture|buildopts|pkg-info)\.mk\s*$");
        let kept = self
            .0
            .iter()
            .filter(|it| it.depth > 0 || !ours.is_match(&it.text));
        let text = String::from_iter(
            kept.flat_map(|it| [it.lead.as_str(), it.text.trim_end_matches('\n'), "\n"]),
        );
        pattern(r"\n{3,}")
            .replace_all(text.trim_start_matches('\n'), "\n\n")
            .into_owned()
    }
}

#[test]
fn a_rule_goes_with_what_only_it_needs() {
    let text = "#!/usr/bin/make -f\nKEPT = 1\nifeq ($(DEB_HOST_ARCH),amd64)\n# Why.\nA += $(B)\nelse\nendif\nB := x \\\n\ty\nexport C = 1\n\n\
                %:\n\tdh $@\n\noverride_dh_auto_configure:\n\t./prepare $(KEPT)\n\tdh_auto_configure -- $(A) $(C) $(KEPT)\n\ttouch done\n";
    let mut rules = Makefile::parse(text);
    assert_eq!(rules.commands("%"), Some(vec!["dh $@"]));
    rules.remove_rule("%", |_| true);
    rules.remove_rule("override_dh_auto_configure", |it| {
        it.contains("dh_auto_configure")
    });
    assert!(!rules.remove_variable("KEPT"));
    assert_eq!(
        rules.text(),
        "KEPT = 1\nexport C = 1\n\nexecute_before_dh_auto_configure:\n\t./prepare $(KEPT)\n\nexecute_after_dh_auto_configure:\n\ttouch done\n"
    );
}
