//! tfcompile's configuration, as a cut.

use std::path::Path;

use thalweg_formats::proto::CompileConfig;
use thalweg_formats::proto::compile_config::TensorId;
use thalweg_formats::{PartialShape, dtype_of, message};
use thalweg_tensor::{Result, require};

use crate::{Cut, Feed, Fetch, Lifted, Variables};

impl Cut {
    /// A key is the entry's `name`, or else that of its tensor.
    pub fn from_config(path: &Path) -> Result<Cut> {
        let config: CompileConfig = message::read(path)?;
        require!(!config.fetch.is_empty(), "{}: it names nothing to fetch", path.display());
        let tensor = |id: &TensorId| format!("{}:{}", id.node_name, id.output_index);
        let key = |name: &str, id: &TensorId| match (name, id.output_index) {
            ("", 0) => id.node_name.clone(),
            ("", _) => tensor(id),
            _ => name.into(),
        };
        let feeds = config.feed.iter().map(|feed| Feed {
            key: key(&feed.name, &feed.id),
            tensor: tensor(&feed.id),
            dtype: dtype_of(feed.r#type).ok(),
            shape: PartialShape::from(&*feed.shape),
            is_kept: true,
            default: None,
        });
        let fetches =
            config.fetch.iter().map(|fetch| Fetch { key: key(&fetch.name, &fetch.id), tensor: tensor(&fetch.id) });
        let listed = config.variable.iter().map(|variable| Lifted {
            key: if variable.name.is_empty() { &variable.node_name } else { &variable.name }.clone(),
            name: variable.node_name.clone(),
            shape: variable.shape.as_option().map(PartialShape::from).unwrap_or_default(),
            is_read_only: variable.readonly,
        });
        let variables = Variables { lifts_all: false, listed: listed.collect() };
        Ok(Cut { feeds: feeds.collect(), fetches: fetches.collect(), variables, keeps_order: true, devices: None })
    }
}
