//! The layout of the source, as `docs/architecture.md` describes it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// From the top down.
const LAYERS: [&str; 9] =
    ["nn", "ops", "dispatch", "kernels", "operand", "layout", "task", "error", "capacity"];

type Module = Vec<String>;

/// Each file's module, and its code without comments and unit tests.
fn sources() -> BTreeMap<Module, String> {
    fn read(folder: &Path, module: &[String], all: &mut BTreeMap<Module, String>) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let own = !["mod", "lib"].contains(&&name[..]);
            let module = [module, &Vec::from_iter(own.then_some(name))].concat();
            if path.is_dir() {
                read(&path, &module, all);
                continue;
            }
            let text = fs::read_to_string(path).unwrap();
            let code = text.lines().take_while(|line| !line.ends_with("mod tests {"));
            let code = code.map(|line| line.split("//").next().unwrap());
            all.insert(module, code.collect::<Vec<_>>().join("\n"));
        }
    }
    let ancestors = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let root = ancestors.map(|folder| folder.join("src")).find(|folder| folder.is_dir()).unwrap();
    let mut all = BTreeMap::new();
    read(&root, &[], &mut all);
    all.retain(|module, _| !module.is_empty() && module.last().unwrap() != "tests");
    all
}

/// The paths in a `use` tree, such as `a::{b, c::d}`.
fn paths(tree: &str) -> Vec<Module> {
    let (mut prefixes, mut path, mut all) = (vec![Module::new()], Module::new(), Vec::new());
    let spaced =
        tree.replace("::", " ").replace('{', " { ").replace('}', " , } ").replace(',', " , ");
    for word in spaced.split_whitespace().chain([","]) {
        match word {
            "{" => prefixes
                .push([&prefixes[prefixes.len() - 1][..], &std::mem::take(&mut path)].concat()),
            "}" => drop(prefixes.pop()),
            "," if path.is_empty() => {}
            "," => {
                all.push([&prefixes[prefixes.len() - 1][..], &std::mem::take(&mut path)].concat())
            }
            name => path.push(name.to_owned()),
        }
    }
    all
}

/// The files that each file imports from.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = sources();
    let file_of = |module: &Module, path: Module| {
        let mut full = module.clone();
        for name in path {
            match &name[..] {
                "crate" => full.clear(),
                "super" => drop(full.pop()),
                "self" => {}
                _ => full.push(name),
            }
        }
        let found = (1..=full.len()).rev().find(|&len| sources.contains_key(&full[..len]));
        found.map(|len| full[..len].to_vec()).filter(|file| file != module)
    };
    let imports = |(module, code): (&Module, &String)| {
        // Anywhere but at the start of an item, the word is part of a message.
        let starts = code.match_indices("use ").filter(|&(at, _)| {
            let before = code[..at].rsplit('\n').next().unwrap().trim();
            before.is_empty() || before.starts_with("pub") && !before.contains('"')
        });
        let trees = starts.map(|(at, word)| code[at + word.len()..].split(';').next().unwrap());
        (module.clone(), trees.flat_map(paths).filter_map(|path| file_of(module, path)).collect())
    };
    sources.iter().map(imports).collect()
}

#[test]
fn imports_go_down_and_never_in_a_circle() {
    let layer = |module: &Module| LAYERS.iter().position(|layer| *layer == module[0]).unwrap();
    let mut imports = imports();
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > imports.len());
    for (file, others) in &imports {
        for other in others {
            assert!(layer(other) >= layer(file), "{file:?} imports {other:?}, which is above it");
        }
    }
    // Files that import none of those left are taken away, until only circles could remain.
    while let Some(leaf) =
        imports.keys().find(|&file| imports[file].iter().all(|other| !imports.contains_key(other)))
    {
        imports.remove(&leaf.clone());
    }
    let circle = std::iter::successors(imports.keys().next(), |file| {
        imports[*file].iter().find(|other| imports.contains_key(*other))
    });
    assert!(imports.is_empty(), "a circle: {:?}", circle.take(8).collect::<Vec<_>>());
}
