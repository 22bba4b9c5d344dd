//! The stored form of a kernel bundle: the driver's binary, with what drivers lose or never check.
//! They forget the kernels' parameters, and some crash on a binary that is cut short.
//!
//! | Bytes | Hold, little-endian |
//! |---|---|
//! | 8 | [`MARK`] |
//! | 4 | [`FORMAT`] |
//! | 8 | the FNV-1a hash of all that follows |
//! | to a zero | a line for each kernel: its name and its parameters, with spaces between |
//! | the rest | the driver's binary |

use crate::hal::driver::Parameter;
use crate::hal::spirv::Signatures;
use crate::{Error, ErrorKind, Result};

const MARK: &[u8; 8] = b"primula\x1a";
const FORMAT: u32 = 1;

fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

fn word(parameter: &Parameter) -> String {
    match parameter {
        Parameter::Pointer => " pointer".into(),
        Parameter::Local => " local".into(),
        Parameter::Opaque => " opaque".into(),
        Parameter::Value(None) => " value".into(),
        Parameter::Value(Some(bytes)) => format!(" {bytes}"),
    }
}

fn parameter(word: &str) -> Option<Parameter> {
    Some(match word {
        "pointer" => Parameter::Pointer,
        "local" => Parameter::Local,
        "opaque" => Parameter::Opaque,
        "value" => Parameter::Value(None),
        bytes => Parameter::Value(Some(bytes.parse().ok()?)),
    })
}

pub(super) fn wrap(signatures: &Signatures, binary: &[u8]) -> Vec<u8> {
    let line = |(name, parameters): (&String, &Vec<Parameter>)| {
        format!(
            "{name}{}\n",
            parameters.iter().map(word).collect::<String>()
        )
    };
    // SPIR-V allows any name. Such a kernel still loads, with its arguments left to the driver.
    let plain = signatures.iter().filter(|it| !it.0.contains([' ', '\n']));
    let lines: String = plain.map(line).collect();
    let body = [lines.as_bytes(), &[0], binary].concat();
    [
        &MARK[..],
        &FORMAT.to_le_bytes(),
        &hash(&body).to_le_bytes(),
        &body,
    ]
    .concat()
}

/// Undoes [`wrap`]. Bytes without the mark are taken for a driver's own binary.
pub(super) fn unwrap(stored: &[u8]) -> Result<(Signatures, &[u8])> {
    let refuse = |why: &str| Error::new(ErrorKind::Build, format!("the binary {why}"));
    let damaged = || refuse("is cut short or damaged");
    let Some(rest) = stored.strip_prefix(MARK) else {
        return match MARK.starts_with(stored) {
            true => Err(damaged()),
            false => Ok((Signatures::new(), stored)),
        };
    };
    let (format, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    let format = u32::from_le_bytes(*format);
    if format != FORMAT {
        return Err(refuse(&format!(
            "has format {format}, but this primula reads format {FORMAT}; build the bundle again"
        )));
    }
    let (sum, body) = rest.split_first_chunk().ok_or_else(damaged)?;
    let intact = u64::from_le_bytes(*sum) == hash(body);
    intact.then(|| split(body)).flatten().ok_or_else(damaged)
}

fn split(body: &[u8]) -> Option<(Signatures, &[u8])> {
    let end = body.iter().position(|&byte| byte == 0)?;
    let lines = str::from_utf8(&body[..end]).ok()?.split_terminator('\n');
    let signatures = lines.map(|line| {
        let mut words = line.split(' ');
        Some((
            words.next()?.into(),
            words.map(parameter).collect::<Option<_>>()?,
        ))
    });
    Some((signatures.collect::<Option<_>>()?, &body[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> (Signatures, Vec<u8>) {
        use Parameter::*;
        let parameters = vec![Pointer, Local, Opaque, Value(None), Value(Some(4))];
        let signatures = Signatures::from([("f".into(), parameters), ("g".into(), vec![])]);
        let stored = wrap(&signatures, b"co\0de");
        (signatures, stored)
    }

    #[test]
    fn format_one_stays_readable() {
        let stored = b"primula\x1a\x01\0\0\0\xc3\x08\xbc\xce\x24\xd0\xf9\x3a\
            f pointer local opaque value 4\ng\n\0co\0de";
        assert_eq!(unwrap(stored), Ok((sample().0, &b"co\0de"[..])));
        assert_eq!(unwrap(&sample().1), unwrap(stored));
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        let (_, stored) = sample();
        assert!((0..stored.len()).all(|len| unwrap(&stored[..len]).is_err()));
        for bit in 8 * MARK.len()..8 * stored.len() {
            let mut damaged = stored.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(unwrap(&damaged).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn a_newer_format_is_named() {
        let error = unwrap(b"primula\x1a\x02\0\0\0").unwrap_err();
        assert!(error.message().contains("format 2"), "{error}");
    }
}
