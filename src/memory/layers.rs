//! `memory/memory.yaml`: which files hold the memory.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::DEFAULT_PATH;
use crate::files::{self, yaml};
use crate::protocol::Result;
use crate::source::{Problem, Source};

#[derive(Debug, Clone)]
pub struct Layer {
    pub name: String,
    /// Relative to the agent's folder, and inside it.
    pub path: String,
    /// Lines beyond this many move to the archive, oldest first.
    pub max_lines: Option<usize>,
    description: Option<String>,
}

impl Layer {
    /// A plugin's `{name, path, description, max_lines}`.
    pub fn of_plugin(written: &Value) -> Result<Self> {
        let WrittenLayer { name, path, max_lines, description } =
            yaml::from_tree(written).map_err(|error| error.cause)?;
        let (name, path) = name.zip(path).ok_or("a memory layer needs a `name` and a `path`")?;
        let max_lines = max_lines.map(|count| count.get() as usize);
        Ok(Self { name, path: inside(&path)?, max_lines, description })
    }

    pub(super) fn plain(name: &str, path: String) -> Self {
        Self { name: name.into(), path, max_lines: None, description: None }
    }

    pub fn listing(&self) -> String {
        let Self { name, description, .. } = self;
        description.as_ref().map_or(name.clone(), |it| format!("{name} ({it})"))
    }
}

pub(super) fn inside(written: &str) -> Result<String> {
    let is_gits = |path: &String| path.split('/').any(|part| part.eq_ignore_ascii_case(".git"));
    files::contained(written)
        .filter(|path| !is_gits(path))
        .ok_or_else(|| format!("the layer path \"{written}\" leaves the agent's files").into())
}

/// Never empty: the working layer comes first.
#[derive(Debug, Clone)]
pub struct Layers(Vec<Layer>);

impl Layers {
    pub fn load(source: &Source) -> Result<Self, Problem> {
        let mut layers = Vec::new();
        if let Some(file) = source.find_yaml("memory/memory")? {
            for written in source.yaml::<File>(&file)?.known.layers {
                layers.extend(written.resolve(source, &file)?);
            }
        }
        if let Some(working) = layers.iter().position(|layer| is_working(&layer.name)) {
            layers[..=working].rotate_right(1);
        }
        if layers.is_empty() {
            layers.push(Layer::plain("working", as_saved(source, DEFAULT_PATH)?));
        }
        Ok(Self(layers))
    }

    pub(super) fn only(name: &str, path: &str) -> Self {
        Self(vec![Layer::plain(name, path.into())])
    }

    pub fn all(&self) -> &[Layer] {
        &self.0
    }

    /// Plugins' layers come last, so none of them is the working one.
    pub fn extend(&mut self, layers: &[Layer]) {
        self.0.extend_from_slice(layers);
    }

    pub fn working(&self) -> &Layer {
        &self.0[0]
    }

    pub fn others(&self) -> &[Layer] {
        &self.0[1..]
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|layer| layer.path.clone())
    }

    pub fn named(&self, name: &str) -> Option<&Layer> {
        self.0.iter().find(|layer| layer.name.eq_ignore_ascii_case(name))
    }
}

fn is_working(name: &str) -> bool {
    name.eq_ignore_ascii_case("working")
}

fn as_saved(source: &Source, path: &str) -> Result<String, Problem> {
    Ok(source.find(path)?.unwrap_or_else(|| path.to_owned()))
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map with the key `layers:`")]
struct File {
    #[serde(deserialize_with = "list_or_map")]
    layers: Vec<WrittenLayer>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a layer with `name:` and `path:`")]
struct WrittenLayer {
    name: Option<String>,
    #[serde(alias = "file")]
    path: Option<String>,
    max_lines: Option<yaml::Count>,
    description: Option<String>,
}

impl WrittenLayer {
    /// `None` for a layer that is a folder.
    fn resolve(self, source: &Source, file: &str) -> Result<Option<Layer>, Problem> {
        let default = self.name.as_deref().is_some_and(is_working).then(|| DEFAULT_PATH.to_owned());
        let Some(written) = self.path.or(default).filter(|path| !path.ends_with(['/', '\\']))
        else {
            return Ok(None);
        };
        let path = inside(&written).map_err(|cause| Problem::new(file, cause))?;
        // OpenGAP paths are relative to memory/, and 2.0's to the root. A file that exists at the
        // root wins.
        let is_from_root =
            path.starts_with("memory/") || source.find(&path)?.is_some_and(|found| found == path);
        let path = as_saved(source, &if is_from_root { path } else { format!("memory/{path}") })?;
        if !source.list(&path)?.is_empty() {
            return Ok(None);
        }
        let max_lines = self.max_lines.map(|count| count.get() as usize);
        let name = self.name.unwrap_or(written);
        Ok(Some(Layer { name, path, max_lines, description: self.description }))
    }
}

fn list_or_map<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<WrittenLayer>, D::Error> {
    struct Shapes;
    impl<'de> Visitor<'de> for Shapes {
        type Value = Vec<WrittenLayer>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of layers")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut layers = Vec::new();
            while let Some(layer) = items.next_element::<Option<WrittenLayer>>()? {
                layers.extend(layer);
            }
            Ok(layers)
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut layers = Vec::new();
            while let Some((name, layer)) = entries.next_entry::<String, Option<WrittenLayer>>()? {
                layers.push(WrittenLayer { name: Some(name), ..layer.unwrap_or_default() });
            }
            Ok(layers)
        }
    }
    input.deserialize_any(Shapes)
}
