//! The value of `--shape`.

use std::str::FromStr;

#[derive(Clone)]
pub(crate) struct NamedShape {
    /// It may be left out where there is one input.
    pub(crate) name: Option<String>,
    pub(crate) sizes: Vec<usize>,
}

impl FromStr for NamedShape {
    type Err = &'static str;

    /// It also takes the sizes as Python prints them, and `224x224`.
    fn from_str(text: &str) -> Result<NamedShape, &'static str> {
        let (name, sizes) = text.rsplit_once('=').map_or((None, text), |(name, sizes)| (Some(name.into()), sizes));
        let sizes = sizes.trim_matches(['[', ']', '(', ')', ' ']).split_terminator([',', 'x']);
        let sizes = sizes.map(|size| size.trim().parse()).collect::<Result<_, _>>();
        Ok(NamedShape { name, sizes: sizes.or(Err("it must be a name and whole numbers, such as image=1,224,224,3"))? })
    }
}
