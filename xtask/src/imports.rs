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
        let path: Vec<_> = file.trim_end_matches("/mod").split('/').collect();
        if path.last() == Some(&"tests") {
            continue;
        }
        // At each level, the module that holds the file imports those of its siblings that the file names.
        for depth in 0..path.len() {
            let (folder, own) = (
                path[..depth]
                    .iter()
                    .map(|name| format!("{name}/"))
                    .collect::<String>(),
                path[depth],
            );
            let (whole, relative) = (
                format!("crate::{}", folder.replace('/', "::")),
                "super::".repeat(path.len() - depth),
            );
            let names =
                named_after(code, &whole).chain(named_after(code, &relative).filter(|_| depth > 0));
            let siblings = names
                .filter(|name| ![own, "super"].contains(name))
                .map(|name| {
                    let sibling = paths::root().join("host/src").join(&folder).join(name);
                    // What is no module is an item of `mod.rs`, which imports every file.
                    let is_module = sibling.is_dir() || sibling.with_extension("rs").exists();
                    format!("{folder}{}", if is_module { name } else { own })
                });
            imports
                .entry(format!("{folder}{own}"))
                .or_default()
                .extend(siblings);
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
