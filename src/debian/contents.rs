//! Files that a build or a header lacks, and which of the archive's packages holds each.

/// A file that a build looked for in vain.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    Header(String),
    Library(String),
    Program(String),
    /// A .pc file.
    Module(String),
    /// A CMake package's config.
    Config(String),
    Python(String),
    Perl(String),
    /// One of Autoconf's, whose file is named after some part of it.
    Macro(String),
    /// A whole path, without the leading slash.
    File(String),
}

impl Need {
    /// Text that the path of such a file holds, in some letter case.
    pub fn mark(&self) -> String {
        match self {
            Self::Header(name) | Self::Config(name) | Self::Perl(name) => format!("/{name}"),
            Self::Macro(_) => "usr/share/aclocal/".to_owned(),
            Self::File(path) => path.clone(),
            Self::Library(name) if name.starts_with("lib") && name.contains('.') => {
                format!("/{name}")
            }
            Self::Library(name) => format!("/lib{name}."),
            Self::Program(name) => format!("bin/{name}"),
            Self::Module(name) => format!("pkgconfig/{name}.pc"),
            Self::Python(name) => format!("dist-packages/{name}"),
        }
    }

    /// How far from its usual place a path is, if it is such a file. Paths have no leading slash.
    pub fn distance(&self, path: &str, multiarch: &str) -> Option<usize> {
        let (whole, path) = (path, path.replace(&format!("/{multiarch}/"), "/"));
        let depth = |top: &str, name: &str| {
            let between = path.strip_prefix(top)?.strip_suffix(&format!("/{name}"))?;
            Some(between.matches('/').count())
        };
        let at = |top: &str, name: &str| depth(top, name).filter(|it| *it == 0);
        // Deeper ones, and those of other architectures, are somebody's private copies.
        let is_public = |depth: &usize| *depth <= 1 && !path.contains("-linux-");
        match self {
            Self::Header(name) => depth("usr/include", name).filter(is_public),
            Self::Library(name) => {
                let names = [&format!("lib{name}.so"), &format!("lib{name}.a"), name];
                let found = names.iter().find_map(|it| depth("usr/lib", it));
                found.filter(is_public)
            }
            Self::Program(name) => at("usr/bin", name).or(at("bin", name)),
            Self::Module(name) => {
                let file = format!("pkgconfig/{name}.pc");
                at("usr/lib", &file).or_else(|| at("usr/share", &file))
            }
            Self::Config(name) => {
                let find = |file: String| depth("usr/lib", &file).or(depth("usr/share", &file));
                let found = find(format!("{name}Config.cmake"))
                    .or_else(|| find(format!("{}-config.cmake", name.to_lowercase())))?;
                (found <= 4 && !path.contains("/doc/")).then(|| found.saturating_sub(2))
            }
            Self::Perl(name) => depth("usr/share/perl5", name)
                .or(depth("usr/lib/perl5", name))
                .filter(|it| *it <= 1),
            Self::Macro(name) => {
                let stem = path
                    .strip_prefix("usr/share/aclocal/")?
                    .strip_suffix(".m4")?;
                let mut words = name.split(['-', '.', '_']);
                let is_next = |word: &str| words.any(|it| it.eq_ignore_ascii_case(word));
                // Failing that, the file may be of the same project, as mate-compiler-flags.m4 is.
                let project = name
                    .split('_')
                    .next()
                    .filter(|it| it.len() > 3)
                    .map(|it| it.to_lowercase() + "-");
                match stem.split(['-', '.', '_']).all(is_next) {
                    true => Some(name.len() - stem.len()),
                    false => stem.starts_with(&project?).then_some(name.len()),
                }
            }
            Self::File(name) => (whole == name).then_some(0),
            Self::Python(name) => {
                let find = |file: String| at("usr/lib/python3/dist-packages", &file);
                find(format!("{name}/__init__.py")).or_else(|| find(format!("{name}.py")))
            }
        }
    }

    pub fn name(&self) -> &str {
        let (Self::Header(name)
        | Self::Library(name)
        | Self::Program(name)
        | Self::Module(name)
        | Self::Config(name)
        | Self::Perl(name)
        | Self::Macro(name)
        | Self::File(name)
        | Self::Python(name)) = self;
        name
    }

    /// The word by which a package or a message would name it.
    pub fn stem(&self) -> String {
        let stem = self.name().split(['/', '.']).next();
        stem.unwrap_or_default().to_lowercase()
    }

    /// With `$1` in its name replaced.
    pub fn naming(mut self, named: &str) -> Self {
        let (Self::Header(name)
        | Self::Library(name)
        | Self::Program(name)
        | Self::Module(name)
        | Self::Config(name)
        | Self::Perl(name)
        | Self::Macro(name)
        | Self::File(name)
        | Self::Python(name)) = &mut self;
        *name = name.replace("$1", named);
        self
    }

    /// The likeliest of the packages that hold the file, each with its distance.
    pub fn best<'a>(&self, holders: &[(usize, &'a str)]) -> Option<(usize, &'a str)> {
        let stem = self.stem();
        let rank = |&(distance, package): &(usize, &'a str)| {
            // A debug build has its own copies, where an ordinary build does not look.
            let unlikely = (
                package.ends_with("-dbg"),
                distance,
                !package.contains(&stem),
            );
            (unlikely, package.len(), package)
        };
        holders.iter().copied().min_by_key(rank)
    }
}

#[cfg(test)]
mod tests {
    use super::Need;

    #[test]
    fn a_macro_is_found_by_its_words() {
        let distance = |name: &str, file| {
            Need::Macro(name.to_owned()).distance(&format!("usr/share/aclocal/{file}"), "m")
        };
        assert!(distance("GTK_DOC_CHECK", "gtk-doc.m4") < distance("GTK_DOC_CHECK", "check.m4"));
        assert_eq!(distance("AM_GLIB_GNU_GETTEXT", "glib-gettext.m4"), Some(7));
        assert_eq!(distance("MATE_WARNINGS", "mate-flags.m4"), Some(13));
        assert_eq!(distance("AX_PTHREAD", "ax_pthread.m4"), Some(0));
        assert_eq!(distance("AX_PTHREAD", "thread.m4"), None);
    }

    #[test]
    fn a_debug_build_loses() {
        let holders = [(1, "libpython3.11-dbg"), (1, "libpython3.11-dev")];
        let best = Need::Header("Python.h".to_owned()).best(&holders);
        assert_eq!(best, Some(holders[1]));
    }

    #[test]
    fn private_copies_of_a_header_lose() {
        let need = Need::Header("zlib.h".to_owned());
        let distance = |path| need.distance(path, "x86_64-linux-gnu");
        assert_eq!(distance("usr/include/zlib.h"), Some(0));
        assert_eq!(distance("usr/include/x86_64-linux-gnu/zlib.h"), Some(0));
        assert_eq!(distance("usr/include/node/zlib.h"), Some(1));
        assert_eq!(distance("usr/include/a/b/zlib.h"), None);
        assert_eq!(distance("usr/include/myzlib.h"), None);
    }
}
