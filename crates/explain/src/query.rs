//! Conditions on nodes, such as `op=Conv2D,attr.padding=SAME`. The viewer's `query.js` follows the same rules.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use thalweg_formats::proto::NodeDef;
use thalweg_graph::Graph;
use thalweg_tensor::{Error, Result, error};

use crate::{attrs_of, bodies};

/// A comma starts a new condition only before one of these, so lists and patterns may hold commas.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|,)\s*(op|name|function|device|attr\.[^\s=!~,]+)\s*(!?)([=~])").expect("the pattern is valid")
});

/// Conditions that must all hold.
pub struct Query(Vec<Condition>);

struct Condition {
    field: String,
    is_negated: bool,
    test: Test,
}

enum Test {
    Equals(String),
    Matches(Regex),
}

impl FromStr for Query {
    type Err = Error;

    fn from_str(text: &str) -> Result<Query> {
        let heads: Vec<_> = HEAD.captures_iter(text).collect();
        let starts: Vec<_> = heads.iter().map(|head| head.get_match().start()).chain([text.len()]).collect();
        if starts[0] > 0 || heads.is_empty() {
            return Err(error!("{:?} is not a condition", &text[..starts[0]])
                .note("fields", "op, name, function, device, attr.NAME")
                .note("try", "op=Conv2D, name~REGEX or attr.T!=float32, joined by commas"));
        }
        let condition = |(head, &end): (&regex::Captures<'_>, &usize)| {
            let wanted = text[head.get_match().end()..end].trim();
            let test = match &head[3] {
                "=" => Test::Equals(wanted.into()),
                _ => Test::Matches(Regex::new(wanted).map_err(|cause| error!("{cause}"))?),
            };
            Ok(Condition { field: head[1].into(), is_negated: &head[2] == "!", test })
        };
        heads.iter().zip(&starts[1..]).map(condition).collect::<Result<_>>().map(Query)
    }
}

impl Query {
    /// The nodes that meet it, each with the name of its function if it is in one.
    pub fn find<'a>(&self, graph: &'a Graph) -> Vec<(Option<&'a str>, &'a NodeDef)> {
        let all = bodies(graph).into_iter().flat_map(|body| std::iter::repeat(body.name()).zip(body.nodes));
        all.filter(|(function, node)| self.0.iter().all(|condition| condition.holds(*function, node))).collect()
    }
}

impl Condition {
    /// No condition holds of an attribute that the node does not have.
    fn holds(&self, function: Option<&str>, node: &NodeDef) -> bool {
        let test = |text: &str, equals: fn(&str, &str) -> bool| match &self.test {
            Test::Equals(wanted) => equals(text, wanted) != self.is_negated,
            Test::Matches(pattern) => pattern.is_match(text) != self.is_negated,
        };
        match self.field.as_str() {
            "op" => test(&node.op, str::eq),
            "name" => test(&node.name, str::eq),
            "device" => test(&node.device, str::eq),
            "function" => test(function.unwrap_or(""), str::eq),
            attr => attrs_of(node).get(&attr["attr.".len()..]).is_some_and(|text| test(text, is_same_value)),
        }
    }
}

/// A list may be typed without its brackets and spaces, a number in any notation, and a truth as Python has it.
fn is_same_value(text: &str, wanted: &str) -> bool {
    let bare = |list: &str| list.trim_matches(['[', ']']).replace(' ', "");
    match text {
        "true" | "false" => text.eq_ignore_ascii_case(wanted),
        _ if text.starts_with('[') => bare(text) == bare(wanted),
        _ => text == wanted || text.parse::<f64>().is_ok_and(|number| wanted.parse() == Ok(number)),
    }
}
