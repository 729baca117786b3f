//! Finds a spec's secrets on this host, and checks that they are the values that the others use.

use std::collections::BTreeMap;
use std::path::Path;

use openssl::hash::MessageDigest;

use crate::catalog::{Secret, SecretDigests, Spec};
use crate::cluster::{Problem, ProblemCode};

const MAX_SECRET_BYTES: usize = 64 * 1024;
/// The catalog is kept for ever, so a guess at a secret must be slow to check against it.
const DIGEST_ROUNDS: usize = 50_000;

fn value(dir: Option<&Path>, secret: &Secret) -> Result<String, String> {
    let value = match (secret, dir) {
        (Secret::Env(variable), _) => {
            std::env::var(variable).map_err(|_| format!("{variable} is not set, or is not UTF-8"))?
        }
        (Secret::File(file), None) => {
            return Err(format!("it is in the file {file}, but the host has no --secrets-dir"));
        }
        (Secret::File(file), Some(dir)) => {
            let text = std::fs::read_to_string(dir.join(file))
                .map_err(|error| format!("cannot read the file {file}: {error}"))?;
            text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
        }
    };
    if value.len() > MAX_SECRET_BYTES {
        return Err(format!("it is over {MAX_SECRET_BYTES} bytes"));
    }
    Ok(value)
}

/// The values by name, and their digests under `salt`.
pub fn read(dir: Option<&Path>, spec: &Spec, salt: &str) -> Result<(BTreeMap<String, String>, SecretDigests), Problem> {
    let (mut values, mut digests) = (BTreeMap::new(), SecretDigests::new());
    for (name, secret) in &spec.secrets {
        let value = value(dir, secret).map_err(|reason| {
            Problem::new(
                ProblemCode::SecretMissing,
                format!("the secret {name} is not available on this host: {reason}"),
            )
        })?;
        let mut digest = [0; 8];
        openssl::pkcs5::pbkdf2_hmac(
            value.as_bytes(),
            salt.as_bytes(),
            DIGEST_ROUNDS,
            MessageDigest::sha256(),
            &mut digest,
        )
        .map_err(|error| Problem::new(ProblemCode::HostResources, error))?;
        digests.insert(secret.place(), hex::encode(digest));
        values.insert(name.clone(), value);
    }
    Ok((values, digests))
}

pub fn check(own: &SecretDigests, pinned: &SecretDigests) -> Result<(), Problem> {
    match own.iter().find(|(place, digest)| pinned.get(*place).is_some_and(|pinned| pinned != *digest)) {
        None => Ok(()),
        Some((place, _)) => Err(Problem::new(
            ProblemCode::SecretMismatch,
            format!(
                "this host's value of the secret {place} is not the one that the transform runs with. \
                 Restore it, or give every host the new value and run `ichido rotate-secrets`"
            ),
        )),
    }
}
