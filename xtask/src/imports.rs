//! Checks that the host's files import each other in no circle.
//!
//! A file reaches another module only through that module's `mod.rs`, so it is enough that there is
//! no circle among the modules, and none among the files of each.

use crate::paths;
use crate::shell::{Run, command};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// The first name of each path that starts with `prefix`, such as `a` and `b` in `crate::{a, b::c}`.
fn named_after<'a>(source: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let paths = source.split(prefix).skip(1).flat_map(|rest| {
        let list = rest.strip_prefix('{').and_then(|list| list.split_once('}'));
        list.map_or(vec![rest], |(list, _)| list.split(',').collect())
    });
    paths.filter_map(|path| {
        path.trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
    })
}

pub fn check() -> Result<()> {
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for file in command("host/src", "find . -name *.rs").read()?.lines() {
        let source = std::fs::read_to_string(paths::root().join("host/src").join(file))?;
        let code = source.split("#[cfg(test)]").next().unwrap_or_default();
        let file = file.trim_start_matches("./").trim_end_matches(".rs");
        let module = file.split('/').next().unwrap_or(file);
        let modules = named_after(code, "crate::").map(str::to_owned);
        imports.entry(module.into()).or_default().extend(modules);
        if file != module {
            // What `super` names that is no file is an item of `mod.rs`, which imports every file.
            let sibling = |name| {
                let path = format!("host/src/{module}/{name}.rs");
                match paths::root().join(path).exists() {
                    true => format!("{module}/{name}"),
                    false => file.to_owned(),
                }
            };
            imports.insert(
                file.into(),
                named_after(code, "super::").map(sibling).collect(),
            );
        }
    }
    loop {
        let left: BTreeSet<_> = imports.keys().cloned().collect();
        let imported: BTreeSet<_> = imports.values().flatten().cloned().collect();
        imports.retain(|file, others| imported.contains(file) && !others.is_disjoint(&left));
        if imports.len() == left.len() {
            ensure!(
                left.is_empty(),
                "these import each other in a circle: {left:?}"
            );
            return Ok(());
        }
    }
}
