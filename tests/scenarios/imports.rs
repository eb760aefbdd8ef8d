//! Imports go one way: no module of a crate reaches itself through others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use plangate_tests::{Result, repository};
use syn::visit::{self, Visit};

type Module = Vec<String>;

/// The paths that one file names, outside its tests.
#[derive(Default)]
struct Paths(Vec<Module>);

impl Paths {
    fn add_tree(&mut self, mut prefix: Module, tree: &syn::UseTree) {
        let name = match tree {
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_tree(prefix.clone(), tree);
                }
                return;
            }
            syn::UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_tree(prefix, &path.tree);
            }
            syn::UseTree::Name(name) => name.ident.to_string(),
            syn::UseTree::Rename(rename) => rename.ident.to_string(),
            syn::UseTree::Glob(_) => "*".into(),
        };
        prefix.push(name);
        self.0.push(prefix);
    }
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Module::new(), &item.tree);
    }

    /// `pub(super)` names no module to import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(
            path.segments
                .iter()
                .map(|it| it.ident.to_string())
                .collect(),
        );
        visit::visit_path(self, path);
    }
}

fn read_modules(folder: &Path, parent: &[String], all: &mut BTreeMap<Module, Paths>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut module = parent.to_vec();
        if !["lib", "main", "mod"].contains(&&*stem) {
            module.push(stem.to_string());
        }
        if path.is_dir() {
            read_modules(&path, &module, all)?;
        } else if !stem.ends_with("tests") && stem != "fixture" {
            let file = syn::parse_file(&fs::read_to_string(&path)?)?;
            all.entry(module).or_default().visit_file(&file);
        }
    }
    Ok(())
}

/// The module that a path names. A re-export counts as an import of the module that makes it.
fn resolve(from: &Module, path: &[String], all: &BTreeMap<Module, Paths>) -> Option<Module> {
    let is_relative = ["self", "super", "crate"].contains(&path.first()?.as_str());
    let mut target = from.clone();
    for segment in path {
        match segment.as_str() {
            "crate" => target.clear(),
            "super" => drop(target.pop()),
            "self" => {}
            _ => target.push(segment.clone()),
        }
    }
    // The rest names an item, and a bare word a local one.
    if !is_relative && path.len() < 2 {
        return None;
    }
    while !all.contains_key(&target) {
        target.pop()?;
    }
    (target != *from).then_some(target)
}

/// The modules that are left once all that import nothing have been taken away, again and again.
fn in_circles(
    mut imports: BTreeMap<Module, BTreeSet<Module>>,
) -> BTreeMap<Module, BTreeSet<Module>> {
    while let Some(leaf) = imports
        .iter()
        .find(|(_, it)| it.is_empty())
        .map(|(it, _)| it.clone())
    {
        imports.remove(&leaf);
        for imported in imports.values_mut() {
            imported.remove(&leaf);
        }
    }
    imports
}

#[test]
fn no_crate_has_an_import_circle() -> Result<()> {
    for entry in fs::read_dir(repository().join("crates"))? {
        let (source, mut all) = (entry?.path().join("src"), BTreeMap::new());
        read_modules(&source, &[], &mut all)?;
        let mut imports = BTreeMap::new();
        for (module, Paths(paths)) in &all {
            let imported = paths.iter().filter_map(|path| resolve(module, path, &all));
            imports.insert(module.clone(), imported.collect::<BTreeSet<_>>());
        }
        assert!(
            imports.values().any(|it| !it.is_empty()),
            "{source:?} was misread"
        );
        let left = in_circles(imports);
        assert!(left.is_empty(), "{source:?}: {left:?}");
    }
    Ok(())
}

#[test]
fn a_circle_is_found() {
    let module = |name: &str| vec![name.to_owned()];
    let imports = [("a", "b"), ("b", "a")].map(|(from, to)| (module(from), [module(to)].into()));
    assert_eq!(in_circles(imports.into()).len(), 2);
}
