//! The operators that take more of TensorFlow's ops than one, or that take their operands in another way.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use thalweg_formats::PartialShape;
use thalweg_formats::proto::AttrEntry;
use thalweg_graph::attr::entry;
use thalweg_tensor::{DType, Result, Tensor, require};

use crate::body::Port;
use crate::scope::Site;
use crate::table::{Row, composed};

pub(crate) const ROWS: &[Row] = &[
    composed("CONV_2D", |site| conv(site, [1, 2, 3, 0])),
    // Each channel is a group of its own.
    composed("DEPTHWISE_CONV_2D", |site| conv(site, [1, 2, 0, 3])),
    composed("CONV_3D", conv_3d),
    composed("TRANSPOSE_CONV", |site| transposed_conv(site, false)),
    composed("CONV_3D_TRANSPOSE", |site| transposed_conv(site, true)),
    composed("FULLY_CONNECTED", fully_connected),
    composed("AVERAGE_POOL_2D", |site| site.as_op("AvgPool", &site.all_inputs()?, pooling(site)?)),
    composed("MAX_POOL_2D", |site| site.as_op("MaxPool", &site.all_inputs()?, pooling(site)?)),
    composed("L2_POOL_2D", l2_pool),
    composed("L2_NORMALIZATION", l2_normalise),
    composed("SOFTMAX", softmax),
    composed("GELU", gelu),
    composed("HARD_SWISH", hard_swish),
    composed("PRELU", prelu),
    composed("RELU_0_TO_1", |site| Ok(vec![site.clamped(&site.input(0)?, [0.0, 1.0])?])),
    composed("RELU_N1_TO_1", |site| Ok(vec![site.clamped(&site.input(0)?, [-1.0, 1.0])?])),
    composed("MEAN", |site| reduce(site, "Mean")),
    composed("SUM", |site| reduce(site, "Sum")),
    composed("REDUCE_PROD", |site| reduce(site, "Prod")),
    composed("REDUCE_ALL", |site| reduce(site, "All")),
    composed("REDUCE_ANY", |site| reduce(site, "Any")),
    composed("REDUCE_MAX", |site| reduce(site, "Max")).taking_levels(),
    composed("REDUCE_MIN", |site| reduce(site, "Min")).taking_levels(),
    composed("CONCATENATION", concatenate).taking_levels(),
    composed("EMBEDDING_LOOKUP", embedding_lookup).taking_levels(),
    composed("GATHER", gather).taking_levels(),
    composed("MIRROR_PAD", mirror_pad).taking_levels(),
    composed("PAD", pad).taking_levels(),
    composed("RESHAPE", reshape).taking_levels(),
    composed("SELECT", select).taking_levels(),
    composed("SPACE_TO_BATCH_ND", space_to_batch).taking_levels(),
    composed("SPARSE_TO_DENSE", sparse_to_dense).taking_levels(),
    composed("STRIDED_SLICE", strided_slice).taking_levels(),
    composed("STABLEHLO_AND", |site| {
        site.as_op(
            if site.input(0)?.dtype == DType::Bool { "LogicalAnd" } else { "BitwiseAnd" },
            &site.all_inputs()?,
            Vec::new(),
        )
    }),
    composed("NON_MAX_SUPPRESSION_V4", |site| suppress(site, "NonMaxSuppressionV4")),
    composed("NON_MAX_SUPPRESSION_V5", |site| suppress(site, "NonMaxSuppressionV5")),
    composed("VAR_HANDLE", variable),
    composed("HASHTABLE", |site| {
        site.as_op(
            "HashTableV2",
            &[],
            vec![entry("shared_name", &*format!("table_{}", site.option::<i64>("table_id")?))],
        )
    }),
    composed("HASHTABLE_SIZE", table_size),
];

type Outputs = Result<Vec<Port>>;

/// The options for these spatial axes, as a list for every axis.
fn per_axis(site: &Site<'_, '_>, axes: &[&str], option: impl Fn(&str) -> String) -> Vec<i64> {
    [1].into_iter().chain(axes.iter().map(|axis| site.option(&option(axis)).unwrap_or(1))).chain([1]).collect()
}

fn sliding(site: &Site<'_, '_>, axes: &[&str]) -> Result<Vec<AttrEntry>> {
    let padding = if site.option::<i64>("padding")? == 0 { "SAME" } else { "VALID" };
    Ok(vec![entry("padding", padding), entry("strides", per_axis(site, axes, |axis| format!("stride_{axis}")))])
}

fn pooling(site: &Site<'_, '_>) -> Result<Vec<AttrEntry>> {
    let window = entry("ksize", per_axis(site, &["height", "width"], |axis| format!("filter_{axis}")));
    Ok([sliding(site, &["h", "w"])?, vec![window]].concat())
}

fn convolving(site: &Site<'_, '_>, axes: &[&str]) -> Result<Vec<AttrEntry>> {
    let dilations = entry("dilations", per_axis(site, axes, |axis| format!("dilation_{axis}_factor")));
    Ok([sliding(site, axes)?, vec![dilations]].concat())
}

/// A product, with the bias at this position and then the activation.
fn biased(site: &mut Site<'_, '_>, product: Port, position: usize) -> Outputs {
    let sum =
        site.optional_input(position).map_or(Ok(product.clone()), |bias| site.apply("AddV2", [&product, &bias]))?;
    site.activated(sum)
}

fn conv(site: &mut Site<'_, '_>, order: [i32; 4]) -> Outputs {
    let (x, filter, attrs) = (site.input(0)?, site.input(1)?, convolving(site, &["h", "w"])?);
    let filter = site.with_ints("Transpose", &filter, &order)?;
    let y = site.apply_with("Conv2D", [&x, &filter], attrs)?;
    biased(site, y, 2)
}

fn conv_3d(site: &mut Site<'_, '_>) -> Outputs {
    let (x, filter, attrs) = (site.input(0)?, site.input(1)?, convolving(site, &["d", "h", "w"])?);
    let y = site.apply_with("Conv3D", [&x, &filter], attrs)?;
    biased(site, y, 2)
}

fn transposed_conv(site: &mut Site<'_, '_>, has_depth: bool) -> Outputs {
    let (shape, filter, x) = (site.input(0)?, site.input(1)?, site.input(2)?);
    let (op, filter, attrs) = match has_depth {
        true => ("Conv3DBackpropInputV2", filter, convolving(site, &["d", "h", "w"])?),
        false => {
            ("Conv2DBackpropInput", site.with_ints("Transpose", &filter, &[1, 2, 0, 3])?, sliding(site, &["h", "w"])?)
        }
    };
    let y = site.apply_with(op, [&shape, &filter, &x], attrs)?;
    biased(site, y, 3)
}

/// Unless it keeps its axes, the input is cut into rows as long as those of the weights.
fn fully_connected(site: &mut Site<'_, '_>) -> Outputs {
    let (x, weights, keeps_axes) = (site.input(0)?, site.input(1)?, site.option::<bool>("keep_num_dims")?);
    let is_vector = site.sizes(0).is_some_and(|sizes| sizes.len() == 1);
    if keeps_axes && !is_vector {
        let y = site.apply_with("BatchMatMulV2", [&x, &weights], vec![entry("adj_y", true)])?;
        return biased(site, y, 2);
    }
    let rows = if let Some(&[_, Some(depth)]) = site.sizes(1) {
        site.with_ints("Reshape", &x, &[-1, depth as i32])?
    } else {
        let shape = site.apply("Shape", [&weights])?;
        let shape = site.with_ints("Mul", &shape, &[0, 1])?;
        let shape = site.with_ints("Sub", &shape, &[1, 0])?;
        site.apply("Reshape", [&x, &shape])?
    };
    let y = site.apply_with("MatMul", [&rows, &weights], vec![entry("transpose_b", true)])?;
    let y = if keeps_axes { site.with_ints("Reshape", &y, &[-1])? } else { y };
    biased(site, y, 2)
}

fn l2_pool(site: &mut Site<'_, '_>) -> Outputs {
    let (x, attrs) = (site.input(0)?, pooling(site)?);
    let squares = site.apply("Square", [&x])?;
    let means = site.apply_with("AvgPool", [&squares], attrs)?;
    site.as_op("Sqrt", &[means], Vec::new())
}

fn l2_normalise(site: &mut Site<'_, '_>) -> Outputs {
    let (x, last) = (site.input(0)?, site.number(DType::I32, -1.0)?);
    let squares = site.apply("Square", [&x])?;
    let sums = site.apply_with("Sum", [&squares, &last], vec![entry("keep_dims", true)])?;
    let norms = site.apply("Sqrt", [&sums])?;
    let norms = site.with_number("Maximum", &norms, 1e-6)?;
    site.as_op("Div", &[x, norms], Vec::new())
}

fn softmax(site: &mut Site<'_, '_>) -> Outputs {
    let (x, beta) = (site.input(0)?, site.option::<f32>("beta")?);
    let x = if beta == 1.0 { x } else { site.with_number("Mul", &x, beta.into())? };
    site.add("Softmax", &[x], Vec::new())
}

fn gelu(site: &mut Site<'_, '_>) -> Outputs {
    let x = site.input(0)?;
    let gate = if site.option("approximate")? {
        let square = site.apply("Square", [&x])?;
        let slope = site.with_number("Mul", &square, 0.044715 * FRAC_2_PI.sqrt())?;
        let slope = site.with_number("AddV2", &slope, FRAC_2_PI.sqrt())?;
        let argument = site.apply("Mul", [&x, &slope])?;
        let tanh = site.apply("Tanh", [&argument])?;
        site.with_number("AddV2", &tanh, 1.0)?
    } else {
        let argument = site.with_number("Mul", &x, -FRAC_1_SQRT_2)?;
        site.apply("Erfc", [&argument])?
    };
    let half = site.with_number("Mul", &x, 0.5)?;
    site.add("Mul", &[half, gate], Vec::new())
}

fn hard_swish(site: &mut Site<'_, '_>) -> Outputs {
    let x = site.input(0)?;
    let shifted = site.with_number("AddV2", &x, 3.0)?;
    let gate = site.apply("Relu6", [&shifted])?;
    let gate = site.with_number("Mul", &gate, 1.0 / 6.0)?;
    site.add("Mul", &[x, gate], Vec::new())
}

fn prelu(site: &mut Site<'_, '_>) -> Outputs {
    let (x, slope) = (site.input(0)?, site.input(1)?);
    let (is_negative, leak) = (site.with_number("Less", &x, 0.0)?, site.apply("Mul", [&x, &slope])?);
    site.add("SelectV2", &[is_negative, leak, x], Vec::new())
}

/// TFLite lets an axis be named twice, and a scalar have any.
fn reduce(site: &mut Site<'_, '_>, op: &str) -> Outputs {
    let mut inputs = vec![site.input(0)?, site.input(1)?];
    if let Some((listed, sizes)) = site.constant_input(1).zip(site.sizes(0)) {
        let (listed, rank) = (listed.ints()?, sizes.len() as i64);
        let axes = (0..rank).filter(|axis| listed.contains(axis) || listed.contains(&(axis - rank)));
        let axes: Vec<_> = axes.collect();
        if axes.len() < listed.len() && (rank == 0 || listed.iter().all(|axis| (-rank..rank).contains(axis))) {
            inputs[1] = site.constant(&Tensor::vector(axes))?;
        }
    }
    site.as_op(op, &inputs, Vec::new())
}

fn concatenate(site: &mut Site<'_, '_>) -> Outputs {
    let join = |site: &mut Site<'_, '_>| {
        let (parts, axis) = (site.all_inputs()?, site.option::<i64>("axis")?);
        if parts.len() == 1 {
            return site.as_op("Identity", &parts, Vec::new());
        }
        let axis = site.number(DType::I32, axis as f64)?;
        site.as_op("ConcatV2", &[parts, vec![axis]].concat(), Vec::new())
    };
    let differs = |position| {
        site.input_quantization(position)
            .is_some_and(|own| site.output_quantization().is_some_and(|result| own != result))
    };
    if (0..site.inputs.len()).any(differs) { site.through_floats(join) } else { join(site) }
}

fn gather(site: &mut Site<'_, '_>) -> Outputs {
    let axis = site.option::<i64>("axis")?;
    let axis = site.number(DType::I32, axis as f64)?;
    site.as_op("GatherV2", &[site.input(0)?, site.input(1)?, axis], Vec::new())
}

/// A table of bytes may give floats, and have a scale for each row.
fn embedding_lookup(site: &mut Site<'_, '_>) -> Outputs {
    let (ids, table) = (site.input(0)?, site.input(1)?);
    let rows = site.apply("Gather", [&table, &ids])?;
    let Some(quantization) = site.input_quantization(1).filter(|_| site.dtypes == [DType::F32]) else {
        return Ok(vec![rows]);
    };
    let mut shape = vec![1; site.sizes(1).map_or(1, <[_]>::len).max(1)];
    shape[0] = quantization.scales.len();
    let mut scales = site.constant(&Tensor::new(&shape, quantization.scales.clone())?)?;
    if shape[0] > 1 {
        scales = site.apply("Gather", [&scales, &ids])?;
    }
    let levels = site.cast(&rows, DType::I8)?;
    let levels = site.cast(&levels, DType::F32)?;
    site.add("Mul", &[levels, scales], Vec::new())
}

fn mirror_pad(site: &mut Site<'_, '_>) -> Outputs {
    let mode = if site.option::<i64>("mode")? == 0 { "REFLECT" } else { "SYMMETRIC" };
    site.as_op("MirrorPad", &site.all_inputs()?, vec![entry("mode", mode)])
}

fn zero_point(site: &Site<'_, '_>) -> f64 {
    site.input_quantization(0).and(site.output_quantization()).map_or(0.0, |result| result.zero_points[0] as f64)
}

fn pad(site: &mut Site<'_, '_>) -> Outputs {
    let (x, amounts, zero) = (site.input(0)?, site.input(1)?, zero_point(site));
    let filler = match site.optional_input(2) {
        Some(_) => site.scalar_input(2)?,
        None if zero == 0.0 => return site.add("Pad", &[x, amounts], Vec::new()),
        None => site.number(x.dtype, zero)?,
    };
    site.add("PadV2", &[x, amounts, filler], Vec::new())
}

/// It pads with the zero point.
fn space_to_batch(site: &mut Site<'_, '_>) -> Outputs {
    let zero = zero_point(site);
    let flipped =
        |site: &mut Site<'_, '_>, x: Port| if zero == 0.0 { Ok(x) } else { site.with_number("BitwiseXor", &x, zero) };
    let (x, blocks, amounts) = (flipped(site, site.input(0)?)?, site.input(1)?, site.input(2)?);
    let y = site.apply("SpaceToBatchND", [&x, &blocks, &amounts])?;
    Ok(vec![flipped(site, y)?])
}

/// The shape is an input if that is a vector of `int32`, and otherwise an option, where `[0]` once meant a scalar.
fn reshape(site: &mut Site<'_, '_>) -> Outputs {
    let (x, option) = (site.input(0)?, site.option::<Vec<i64>>("new_shape")?);
    let is_vector = site.sizes(1).map_or_else(|| site.constant_input(1).is_none(), |sizes| sizes.len() == 1);
    Ok(vec![match site.optional_input(1).filter(|shape| shape.dtype == DType::I32 && is_vector) {
        Some(shape) => site.apply("Reshape", [&x, &shape])?,
        None if option == [0] => site.with_ints("Reshape", &x, &[])?,
        None => site.with_ints("Reshape", &x, &Vec::from_iter(option.into_iter().map(|size| size as i32)))?,
    }])
}

/// A condition that is a vector chooses rows, but tensors of one element may have any ranks.
fn select(site: &mut Site<'_, '_>) -> Outputs {
    let is_single = (0..3).all(|at| {
        site.declaration(at).and_then(|it| it.shape.complete()).is_some_and(|shape| shape.iter().all(|&size| size == 1))
    });
    site.as_op(if is_single { "SelectV2" } else { "Select" }, &site.all_inputs()?, Vec::new())
}

fn sparse_to_dense(site: &mut Site<'_, '_>) -> Outputs {
    let (indices, shape, values, filler) = (site.input(0)?, site.input(1)?, site.input(2)?, site.scalar_input(3)?);
    let shape = site.cast(&shape, indices.dtype)?;
    site.add("SparseToDense", &[indices, shape, values, filler], vec![entry("validate_indices", false)])
}

/// With the option `offset`, each end is counted from its start.
fn strided_slice(site: &mut Site<'_, '_>) -> Outputs {
    let mut inputs = site.all_inputs()?;
    require!(inputs.len() == 4, "it takes 4 inputs, not {}", inputs.len());
    if site.option("offset")? {
        inputs[2] = site.apply("AddV2", [&inputs[1], &inputs[2]])?;
    }
    site.as_op("StridedSlice", &inputs, Vec::new())
}

fn suppress(site: &mut Site<'_, '_>, op: &str) -> Outputs {
    let mut inputs = vec![site.input(0)?, site.input(1)?];
    for position in 2..site.inputs.len() {
        inputs.push(site.scalar_input(position)?);
    }
    site.add(op, &inputs, vec![entry("pad_to_max_output_size", true)])
}

/// Its type is that of whatever is next read from it or written to it.
fn variable(site: &mut Site<'_, '_>) -> Outputs {
    const MAX_SEARCH: usize = 1000;
    let (subgraph, handle) = (site.scope.subgraph(), site.operator.outputs.first().copied());
    let users = subgraph
        .operators
        .iter()
        .take(MAX_SEARCH)
        .filter(|user| user.name.ends_with("_VARIABLE") && user.inputs.first() == Some(&handle));
    let value = users.filter_map(|user| user.inputs.get(1).copied().flatten().or(user.outputs.first().copied())).next();
    let (dtype, name) =
        (value.map_or(DType::F32, |value| subgraph.tensors[value].dtype), site.option::<&str>("shared_name")?);
    let attrs = vec![
        entry("dtype", dtype),
        entry("shape", PartialShape::default()),
        entry("shared_name", if name.is_empty() { "unnamed" } else { name }),
    ];
    site.as_op("VarHandleOp", &[], attrs)
}

fn table_size(site: &mut Site<'_, '_>) -> Outputs {
    let table = site.input(0)?;
    let size = site.apply("LookupTableSizeV2", [&table])?;
    Ok(vec![site.with_ints("Reshape", &size, &[1])?])
}
