//! Finds a spec's secrets on this host, and checks that they are the values that the others use.

use std::collections::BTreeMap;

use super::machine::Machine;
use crate::model::{Problem, ProblemCode, SecretDigests, Spec};

const MAX_SECRET_BYTES: usize = 64 * 1024;

/// The values by name, and their digests under `salt`.
pub fn read_secrets(
    machine: &dyn Machine,
    spec: &Spec,
    salt: &str,
) -> Result<(BTreeMap<String, String>, SecretDigests), Problem> {
    let (mut values, mut digests) = (BTreeMap::new(), SecretDigests::new());
    for (name, secret) in &spec.secrets {
        let missing = |reason| {
            Problem::new(
                ProblemCode::SecretMissing,
                format!("the secret {name} is not available on this host: {reason}"),
            )
        };
        let value = machine.secret(secret).map_err(missing)?;
        if value.len() > MAX_SECRET_BYTES {
            return Err(missing(format!("it is over {MAX_SECRET_BYTES} bytes")));
        }
        let digest = machine.digest(&value, salt).map_err(|error| Problem::new(ProblemCode::HostResources, error))?;
        digests.insert(secret.place(), digest);
        values.insert(name.clone(), value);
    }
    Ok((values, digests))
}

pub fn check_secrets(own: &SecretDigests, pinned: &SecretDigests) -> Result<(), Problem> {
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
