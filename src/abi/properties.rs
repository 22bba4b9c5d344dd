//! Seeded property tests of the comparison, and fuzzing of the baseline reader.

use std::path::Path;

use super::api::{Declaration, Enum, Enumerator, Field, Origin, Record};
use super::release::{Coverage, Export, Library, Release};
use super::report::Verdict;
use super::shape::{Shape, Signature};
use super::symbols_file::SymbolsFile;
use super::{baseline, diff};

const SONAME: &str = "libx.so.1";

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        let product = self.0.wrapping_mul(6364136223846793005);
        self.0 = product.wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

/// The same seed gives the same ABI under any `prefix`, which goes before every name but symbols'.
fn release(seed: u64, prefix: &str) -> Release {
    let mut random = Random(seed);
    let origin = Origin {
        header: "x.h".into(),
        ..Origin::default()
    };
    let count = 1 + random.below(5);
    let record_name = |index: usize| format!("{prefix}r{index}");
    let pointer_to = |index| Shape::Pointer(Box::new(Shape::Record(record_name(index))));
    let shape = |random: &mut Random| match random.below(4) {
        0 => Shape::Integer {
            bits: 64,
            signed: true,
        },
        1 => Shape::Float { bits: 64 },
        2 => Shape::Pointer(Box::new(Shape::Enum {
            bits: 32,
            name: format!("{prefix}e"),
        })),
        _ => pointer_to(random.below(count)),
    };
    let mut release = Release {
        architecture: "amd64".into(),
        headers: [("x.h".into(), Coverage::Parsed)].into(),
        ..Release::default()
    };
    let mut library = Library::default();
    for index in 0..count {
        let fields = (0..1 + random.below(4) as u64).map(|place| Field {
            name: format!("{prefix}f{place}"),
            bit: place * 64,
            width: None,
            shape: shape(&mut random),
            typedef: None,
            is_private: false,
        });
        let fields = Vec::from_iter(fields);
        let (origin, size) = (origin.clone(), Some(fields.len() as u64 * 8));
        let record = Record {
            origin: origin.clone(),
            size,
            align: 8,
            fields,
            ..Record::default()
        };
        release.api.records.insert(record_name(index), record);
        let signature = Signature {
            parameters: vec![
                (format!("{prefix}a"), pointer_to(index)),
                (format!("{prefix}b"), shape(&mut random)),
            ],
            variadic: false,
            result: shape(&mut random),
            convention: String::new(),
        };
        let (name, shape) = (format!("g{index}"), Shape::Function(Box::new(signature)));
        let declaration = Declaration {
            text: shape.to_string(),
            shape,
            this: None,
            is_const: false,
            origin,
        };
        release.api.declarations.insert(name.clone(), declaration);
        library.symbols.push(Export {
            name,
            ..Export::default()
        });
    }
    let values = (0..3).map(|value| Enumerator {
        name: format!("{prefix}v{value}"),
        value,
        line: 0,
    });
    let described = Enum {
        origin,
        bits: 32,
        scope: String::new(),
        values: values.collect(),
    };
    release.api.enums.insert(format!("{prefix}e"), described);
    release.libraries.insert(SONAME.into(), library);
    release
}

fn read(text: &str) -> crate::sys::error::Result<Release> {
    baseline::from_text(Path::new("baseline"), text)
}

#[test]
fn storing_and_renaming_change_nothing() {
    for seed in 0..100 {
        let old = release(seed, "");
        assert_eq!(read(&baseline::to_text(&old).unwrap()).unwrap(), old);
        for new in [old.clone(), release(seed, "new_")] {
            let report = diff::compare(&old, &new, &[]);
            assert_eq!(report.verdict, Verdict::Same, "seed {seed}: {report}");
        }
    }
}

#[test]
fn one_damage_is_one_cause_whatever_is_renamed() {
    for seed in 0..400 {
        let prefix = ["", "new_"][seed as usize / 4 % 2];
        let (old, mut new) = (release(seed, ""), release(seed, prefix));
        let record = new.api.records.values_mut().next().unwrap();
        match seed % 4 {
            0 => record.size = record.size.map(|it| it + 8),
            1 => record.fields[0].shape = Shape::Float { bits: 32 },
            2 => drop(new.libraries.get_mut(SONAME).unwrap().symbols.pop()),
            _ => new.api.declarations.get_mut("g0").unwrap().shape = Shape::Float { bits: 32 },
        }
        let report = diff::compare(&old, &new, &[]);
        let causes = report.changes.iter().filter(|it| it.is_break()).count();
        assert_eq!(causes, 1, "seed {seed}: {report}");
        assert_eq!(Vec::from_iter(report.broken_sonames()), [SONAME]);
        if seed % 4 == 2 {
            assert_eq!(diff::compare(&new, &old, &[]).verdict, Verdict::Compatible);
        }
        new.libraries = [("libx.so.2".into(), new.libraries[SONAME].clone())].into();
        let report = diff::compare(&old, &new, &[]);
        assert!(report.require_no_break().is_ok(), "seed {seed}");
    }
}

#[test]
fn a_symbol_listed_twice_is_refused() {
    let text = baseline::to_text(&release(0, "")).unwrap();
    let text = text.replacen("symbols = [", "symbols = [{ name = \"g0\", size = 1 },", 1);
    let error = read(&text).unwrap_err().to_string();
    assert!(error.contains("lists `g0` twice"));
}

/// Whatever reads must also compare, in both directions, and survive being stored.
#[test]
fn damaged_baselines_are_refused_or_compared() {
    const HOSTILE: [&str; 9] = [
        "0",
        "-1",
        "9223372036854775807",
        "-9223372036854775808",
        "4294967295",
        "é",
        "",
        "\"",
        "[]",
    ];
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let path = root.join("tests/fixtures/format-1/abi/baseline.toml");
    let text = &std::fs::read_to_string(path).unwrap();
    let (good, mut random) = (read(text).unwrap(), Random(1));
    let pieces = Vec::from_iter(text.split_inclusive(|c| !super::is_word_char(c)));
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(400, |it| it.parse().unwrap());
    let mut readable = 0;
    for _ in 0..rounds {
        let mut damaged = Vec::from_iter(pieces.iter().map(|it| (*it).to_owned()));
        for _ in 0..1 + random.below(2) {
            let words = Vec::from_iter((0..pieces.len()).filter(|it| pieces[*it].len() > 1));
            let at = words[random.below(words.len())];
            let other = words[random.below(words.len())];
            let word = match pieces[at].starts_with(char::is_numeric) || random.below(4) == 0 {
                true => HOSTILE[random.below(HOSTILE.len())],
                false => pieces[other].trim_end_matches(|c| !super::is_word_char(c)),
            };
            damaged[at] = word.to_owned() + pieces[at].trim_start_matches(super::is_word_char);
        }
        let damaged = damaged.concat();
        SymbolsFile::parse(&damaged).carry_over(&[].into(), "1");
        if let Ok(release) = read(&damaged) {
            readable += 1;
            diff::compare(&good, &release, &[]);
            diff::compare(&release, &good, &[]);
            let report = diff::compare(&release, &release, &[]);
            assert!(report.changes.is_empty(), "{damaged}");
            read(&baseline::to_text(&release).unwrap()).unwrap();
        }
    }
    assert!(readable > rounds / 20, "only {readable} were read");
}
