//! No file of `src/` imports, directly or through others, a file that imports it.
//!
//! An import through a re-export counts as an import of the file that defines the item. A child
//! may use its parent's private items, and a child that adds an `impl` block to one of its parent's
//! types counts as part of the parent. `layers.rs` checks the imports between folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A path within one folder of `src/`, such as `["wire", "chat"]`. The folder itself is empty.
type ModulePath = Vec<String>;
/// For each file, the files that it imports.
type Graph<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());
        &*REGEX
    }};
}

struct Module {
    file: String,
    /// The source without comments, literals, unit tests and `use` declarations.
    code: String,
    imports: Vec<Import>,
}

struct Import {
    /// The name that it brings into scope, or `*`.
    name: String,
    path: Vec<String>,
    is_reexport: bool,
}

impl Module {
    fn parse(file: &str, source: &str) -> Self {
        let noise =
            regex!(r##"(?s)//[^\n]*|\br#".*?"#|\br"[^"]*"|"(\\.|[^"\\])*"|'(\\.|[^'\\])'"##);
        let source = noise.replace_all(source, "");
        let source = regex!(r"(?s)#\[cfg\(test\)\]\s*mod \w+ \{.*").replace(&source, "");
        let declaration = regex!(r"(?m)^\s*(pub\S* )?use ([^;]+);");
        let mut imports = Vec::new();
        for found in declaration.captures_iter(&source) {
            // Flatten `a::{b, c::{d as e}}`. `groups` has the prefix of each open brace.
            let mut groups = vec![Vec::new()];
            for part in regex!(r"([^{},]*)([{},]|$)").captures_iter(&found[2]) {
                let (path, alias) = part[1].split_once(" as ").unwrap_or((&part[1], ""));
                let segments = path.split("::").map(str::trim).filter(|it| !it.is_empty());
                let mut full: Vec<String> = groups.last().unwrap().clone();
                full.extend(segments.filter(|it| *it != "self").map(String::from));
                if &part[2] == "{" {
                    groups.push(full);
                } else if !path.trim().is_empty() {
                    let name = if alias.is_empty() { full.last().unwrap() } else { alias.trim() };
                    let is_reexport = found.get(1).is_some();
                    imports.push(Import { name: name.to_owned(), path: full, is_reexport });
                }
                if &part[2] == "}" {
                    groups.pop();
                }
            }
        }
        Self { file: file.into(), code: declaration.replace_all(&source, "").into(), imports }
    }

    /// `None` if the file does not define `name`, and otherwise whether it is `pub`.
    fn visibility(&self, name: &str) -> Option<bool> {
        let item = regex!(
            r"(?m)^(pub\S* )?(?:(?:async|unsafe|const) )*(?:fn|struct|enum|trait|type|const|static) (\w+)"
        );
        item.captures_iter(&self.code).find(|it| &it[2] == name).map(|it| it.get(1).is_some())
    }

    /// Every path that the file uses. A re-export counts only if the file's own code names it.
    fn used_paths(&self) -> Vec<Vec<String>> {
        let words: BTreeSet<_> =
            self.code.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let imports = self.imports.iter().filter(|it| !it.is_reexport || words.contains(&*it.name));
        let inline = regex!(r"\w+(::\w+)+").find_iter(&self.code);
        let inline = inline.map(|path| path.as_str().split("::").map(String::from).collect());
        imports.map(|import| import.path.clone()).chain(inline).collect()
    }

    fn extends(&self, parent: &Module) -> bool {
        let block = regex!(r"(?m)^impl(?:<[^>]*>)? (?:[^{]* for )?(?:\w+::)*(\w+)");
        block.captures_iter(&self.code).any(|it| parent.visibility(&it[1]).is_some())
    }
}

struct Folder {
    name: String,
    modules: BTreeMap<ModulePath, Module>,
}

impl Folder {
    /// Each file is given by its path within the folder, and its source.
    fn new(name: &str, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let modules = files.iter().map(|(file, source)| {
            let segments = file.as_ref().trim_end_matches(".rs").split('/');
            let path = segments.filter(|it| !["mod", "lib"].contains(it)).map(String::from);
            (path.collect(), Module::parse(file.as_ref(), source.as_ref()))
        });
        Self { name: name.into(), modules: modules.collect() }
    }

    /// The module that defines what `path` names when it is written in `from`, and the item's name.
    /// `None` for a module itself, and for anything outside the folder.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<(ModulePath, String)> {
        let (first, rest) = path.split_first()?;
        let module = self.modules.get(from)?;
        let child = [from, std::slice::from_ref(first)].concat();
        let through = |import: &Import| self.resolve(from, &[&import.path, rest].concat());
        match first.as_str() {
            // The addon is a crate of its own.
            "crate" if self.name == "node" => self.resolve(&[], rest),
            "crate" => self.resolve(&[], rest.strip_prefix(std::slice::from_ref(&self.name))?),
            "super" => self.resolve(from.split_last()?.1, rest),
            "self" => self.resolve(from, rest),
            _ if !rest.is_empty() && self.modules.contains_key(&child) => {
                self.resolve(&child, rest)
            }
            name if name == "*" || module.visibility(name).is_some() => {
                Some((from.to_vec(), first.clone()))
            }
            // An import such as `use bytes::bytes` would otherwise resolve to itself forever.
            name => match module.imports.iter().find(|it| it.name == name && it.path[0] != name) {
                Some(import) => through(import),
                None => module.imports.iter().find_map(|glob| {
                    let is_child = glob.is_reexport && glob.name == "*" && glob.path.len() == 2;
                    is_child.then(|| self.resolve(&[from, &glob.path[..1]].concat(), path))?
                }),
            },
        }
    }

    fn graph(&self) -> Graph<'_> {
        let imports_of = |from: &ModulePath, module: &Module| {
            let targets = module.used_paths().into_iter().filter_map(|path| {
                let (to, item) = self.resolve(from, &path)?;
                let target = &self.modules[&to];
                let is_parent = from.split_last().is_some_and(|(_, parent)| parent == to);
                let is_allowed = is_parent
                    && (target.visibility(&item) == Some(false) || module.extends(target));
                (to != *from && !is_allowed).then_some(target.file.as_str())
            });
            targets.collect()
        };
        self.modules.iter().map(|(path, it)| (it.file.as_str(), imports_of(path, it))).collect()
    }

    /// The shortest circle, as `a.rs -> b.rs -> a.rs`.
    fn circle(&self) -> Option<String> {
        let graph = self.graph();
        let circles = graph.keys().filter_map(|start| shortest_circle(&graph, start));
        circles.min_by_key(Vec::len).map(|files| files.join(" -> "))
    }
}

fn shortest_circle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut routes = std::collections::VecDeque::from([vec![start]]);
    let mut seen = BTreeSet::new();
    while let Some(route) = routes.pop_front() {
        for &next in graph[route.last()?].iter().filter(|&&next| seen.insert(next)) {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            routes.push_back(longer);
        }
    }
    None
}

fn read_sources(folder: &Path, prefix: &str) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            files.extend(read_sources(&entry.path(), &format!("{name}/")));
        } else if name.ends_with(".rs") {
            files.push((name, fs::read_to_string(entry.path()).unwrap()));
        }
    }
    files
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut circles = Vec::new();
    for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let circle = Folder::new(&name, &read_sources(&entry.path(), "")).circle();
            circles.extend(circle.map(|circle| format!("src/{name}: {circle}")));
        }
    }
    let advice = "Move what these files share into a file of its own";
    assert!(circles.is_empty(), "{advice}:\n{}", circles.join("\n"));
}

#[test]
fn the_check_tells_circles_from_allowed_imports() {
    let (siblings, parent) = (Some("a.rs -> b.rs -> a.rs"), Some("b.rs -> mod.rs -> b.rs"));
    let root = "pub use a::A;\npub struct Public(b::B);\nstruct Private;";
    let a = "use super::b::{self as other};\npub struct A(other::B);";
    for (b, expected) in [
        ("use super::a::A;", siblings),
        ("use super::{Private, A};", siblings),
        ("fn f(_: crate::top::a::A) {}", siblings),
        ("use super::Public;", parent),
        ("use super::Private;", None),
        ("use super::Public;\nimpl Public {}", None),
        ("// super::A\nconst C: &str = \"super::A\";\nuse crate::other::a::A;", None),
    ] {
        let files = [("mod.rs", root), ("a.rs", a), ("b.rs", &format!("pub struct B;\n{b}"))];
        assert_eq!(Folder::new("top", &files).circle().as_deref(), expected, "{b}");
    }
}
