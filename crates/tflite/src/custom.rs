//! Custom operators: TensorFlow's own ops, with or without the prefix `Flex`, and the end of an SSD detector.

use thalweg_formats::message::decode;
use thalweg_formats::proto::attr_value::Value;
use thalweg_formats::proto::{AttrEntry, NodeDef};
use thalweg_formats::tflite::flexbuffer;
use thalweg_graph::attr::entry;
use thalweg_graph::op_definition;
use thalweg_tensor::{Bytes, DType, Result, bail};

use crate::body::Port;
use crate::scope::Site;

pub(crate) fn translate(site: &mut Site<'_, '_>, options: &Bytes) -> Result<Vec<Port>> {
    let name = &*site.operator.name;
    if name == "TFLite_Detection_PostProcess" {
        let attrs = flexbuffer::map(options)?.into_iter().map(|(key, value)| entry(&key, value));
        let attrs: Vec<_> = attrs.chain([entry("Tout", vec![DType::F32; 4])]).collect();
        // Its results are floats, whatever the file says.
        site.dtypes.fill(DType::F32);
        return site.through_floats(|site| {
            let inputs = site.all_inputs()?;
            site.add("TFL_DETECTION_POSTPROCESS", &inputs, attrs)
        });
    }
    let (op, attrs) = match name.strip_prefix("Flex") {
        Some(op) if op_definition(op).is_some() => (op, of_node(options)?),
        _ if op_definition(name).is_some() => (name, of_map(name, options)?),
        _ => return Ok(site.unknown()),
    };
    site.as_op(op, &site.all_inputs()?, attrs)
}

/// The options are the op's name and then its node.
fn of_node(options: &Bytes) -> Result<Vec<AttrEntry>> {
    let [_, node] = &flexbuffer::strings(options)?[..] else { bail!(DataLoss, "its options hold no node") };
    Ok(decode::<NodeDef>(node.clone())?.attr)
}

/// Types are left to the operands, as the options number them in TFLite's way.
fn of_map(op: &str, options: &Bytes) -> Result<Vec<AttrEntry>> {
    let attr = |(key, value): (String, Value)| {
        let definition =
            op_definition(op)?.attr.iter().find(|attr| attr.name == key && !attr.r#type.contains("type"))?;
        Some(match (&*definition.r#type, value) {
            ("float", Value::I(number)) => entry(&key, number as f32),
            ("bool", Value::I(number)) => entry(&key, number != 0),
            (_, value) => entry(&key, value),
        })
    };
    Ok(flexbuffer::map(options)?.into_iter().filter_map(attr).collect())
}
