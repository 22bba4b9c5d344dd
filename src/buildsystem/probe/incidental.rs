//! The parts of an upstream that its library does without, to judge by their names.

use std::path::Path;

use super::starts_with_any;

const INCIDENTAL: &str =
    "test unittest gmock example bench demo fuzz third 3rd extern vendor deps contrib";
const ACCESSORY: &str = "doc man tool app util program sample python binding cli perf gui";

pub fn has_word(place: &str, words: &str) -> bool {
    let place = place.to_lowercase();
    (place.split(['/', '_', '-'])).any(|part| starts_with_any(part, words))
}

/// The outermost folder of a path that a library does without, to judge by its name.
pub fn spare_folder(path: &str) -> Option<String> {
    let folders = Path::new(path).ancestors().filter_map(Path::to_str);
    let spare = folders.filter(|it| has_word(it, INCIDENTAL) || has_word(it, ACCESSORY));
    spare.last().map(str::to_owned)
}

/// Whether something is a test, an example or bundled code.
pub fn is_incidental(folder: &str, name: &str) -> bool {
    has_word(folder, INCIDENTAL) || has_word(&name.replace("gtest", "test"), INCIDENTAL)
}
