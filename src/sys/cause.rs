//! Which lines of a failed child's output tell the cause.

/// Whether a line reports a fault, and does not just say that another program has failed.
pub fn is_complaint(line: &str) -> bool {
    let starts = [
        "E: ",
        "error",
        "CMake Error",
        "The following tests FAILED",
        "failures:",
        "mount: ",
        "cp: ",
        "ERROR",
        "fatal: ",
        "ssh: ",
    ];
    let parts = [
        ": error",
        ": fatal error",
        " fatal   : ",
        " error   : ",
        "Killed signal",
        "Permission denied (",
        "undefined reference",
        "panicked at",
        "***Failed",
        "***Exception",
        " but it is not ",
        "No space left",
    ];
    let is_echo = line.contains("returned exit code")
        || line.starts_with("dpkg-buildpackage: error: debian/rules");
    !is_echo
        && (starts.iter().any(|it| line.starts_with(it))
            || line.trim_start().starts_with("error: ")
            || parts.iter().any(|it| line.contains(it)))
}

/// The name of the program whose failure debhelper reports in this line.
pub fn blamed_program(line: &str) -> Option<&str> {
    let (helper, command) = line.split_once(": error: ")?;
    let program = command.split(' ').next()?;
    (helper.starts_with("dh_") && command.contains(" returned exit code ")).then_some(program)
}

/// Whether a program signed this line, under any of its names.
pub fn is_said_by(program: &str, line: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    let speaker = line.split_once(':').map_or("", |it| it.0);
    !speaker.contains(' ') && speaker.ends_with(name) && !line.contains(": warning: ")
}

/// The end of an output, after the first complaints that come before it.
#[derive(Default)]
pub struct Excerpt {
    earlier: Vec<String>,
    last: std::collections::VecDeque<String>,
}

impl Excerpt {
    const EARLIER: usize = 3;
    const LAST: usize = 15;

    pub fn add(&mut self, line: &str) {
        self.last.push_back(line.to_owned());
        if self.last.len() > Self::LAST {
            let has_room = self.earlier.len() < Self::EARLIER;
            (self.earlier).extend(
                self.last
                    .pop_front()
                    .filter(|it| has_room && is_complaint(it)),
            );
        }
    }

    pub fn lines(self) -> Vec<String> {
        let gap = (!self.earlier.is_empty()).then(|| "...".to_owned());
        self.earlier
            .into_iter()
            .chain(gap)
            .chain(self.last)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_quoted_however_much_follows_it() {
        let mut excerpt = Excerpt::default();
        let lines = ["start", "nvcc fatal   : Unsupported gpu architecture"];
        lines
            .into_iter()
            .chain(["tidying"; 40])
            .for_each(|it| excerpt.add(it));
        assert_eq!(excerpt.lines()[..3], [lines[1], "...", "tidying"]);
    }
}
