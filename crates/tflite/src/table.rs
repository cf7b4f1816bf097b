//! What each builtin operator is in TensorFlow's ops.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use thalweg_formats::proto::AttrEntry;
use thalweg_graph::attr::{self, entry};
use thalweg_graph::op_definition;
use thalweg_tensor::{Result, error};

use crate::body::Port;
use crate::scope::Site;
use crate::{calls, composed};

pub(crate) type Translation = fn(&mut Site<'_, '_>) -> Result<Vec<Port>>;

pub(crate) struct Row {
    operator: &'static str,
    form: Form,
    /// Whether it takes quantized tensors as they are, as one does that only moves or compares their elements.
    pub(crate) takes_levels: bool,
}

enum Form {
    /// One op with the same inputs, of which these must be scalars.
    Same(&'static str, &'static [usize]),
    Composed(Translation),
}

const fn same(operator: &'static str, op: &'static str) -> Row {
    Row { operator, form: Form::Same(op, &[]), takes_levels: false }
}

/// As [`same`], for an op that [takes levels](Row::takes_levels).
const fn moves(operator: &'static str, op: &'static str, scalars: &'static [usize]) -> Row {
    Row { operator, form: Form::Same(op, scalars), takes_levels: true }
}

pub(crate) const fn composed(operator: &'static str, translation: Translation) -> Row {
    Row { operator, form: Form::Composed(translation), takes_levels: false }
}

impl Row {
    pub(crate) const fn taking_levels(self) -> Row {
        Row { takes_levels: true, ..self }
    }

    const fn with_scalars(mut self, positions: &'static [usize]) -> Row {
        if let Form::Same(op, _) = self.form {
            self.form = Form::Same(op, positions);
        }
        self
    }

    pub(crate) fn translate(&self, site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
        let (op, scalars) = match self.form {
            Form::Composed(translation) => return translation(site),
            Form::Same(op, scalars) => (op, scalars),
        };
        let count = site.inputs.len();
        let input =
            |position| if scalars.contains(&position) { site.scalar_input(position) } else { site.input(position) };
        let inputs = (0..count).map(input).collect::<Result<Vec<_>>>()?;
        site.as_op(op, &inputs, Vec::new())
    }
}

/// The options whose attributes have other names.
const RENAMED: &[(&str, &str)] = &[("radius", "depth_radius"), ("num_splits", "num_split")];

impl Site<'_, '_> {
    /// The operator as one op, and then its activation. Options become the attributes of their names, and the outputs
    /// say what any attribute for their types is.
    pub(crate) fn as_op(&mut self, op: &str, inputs: &[Port], mut attrs: Vec<AttrEntry>) -> Result<Vec<Port>> {
        let definition = op_definition(op).ok_or_else(|| error!(Internal, "there is no op {op}"))?;
        for (arg, &dtype) in definition.output_arg.iter().zip(&self.dtypes) {
            let is_free =
                !arg.type_attr.is_empty() && definition.input_arg.iter().all(|input| input.type_attr != arg.type_attr);
            attrs.extend(
                (is_free && attr::find(&attrs, &arg.type_attr).is_none()).then(|| entry(&arg.type_attr, dtype)),
            );
        }
        for option in &self.operator.options {
            let key = RENAMED.iter().find(|(own, _)| *own == option.key).map_or(&*option.key, |(_, theirs)| theirs);
            if definition.attr.iter().any(|attr| attr.name == key) && attr::find(&attrs, key).is_none() {
                attrs.push(AttrEntry { key: key.into(), ..option.clone() });
            }
        }
        let mut outputs = self.add(op, inputs, attrs)?;
        if outputs.len() == 1 { self.activated(outputs.swap_remove(0)) } else { Ok(outputs) }
    }
}

pub(crate) fn find(operator: &str) -> Option<&'static Row> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Row>> = LazyLock::new(|| {
        [ROWS, composed::ROWS, calls::ROWS].into_iter().flatten().map(|row| (row.operator, row)).collect()
    });
    BY_NAME.get(operator).copied()
}

const ROWS: &[Row] = &[
    same("ABS", "Abs"),
    same("ADD", "AddV2"),
    same("ADD_N", "AddN"),
    same("ATAN2", "Atan2"),
    same("BATCH_MATMUL", "BatchMatMulV2"),
    same("BITWISE_XOR", "BitwiseXor"),
    same("BROADCAST_ARGS", "BroadcastArgs"),
    same("BUCKETIZE", "Bucketize"),
    same("CEIL", "Ceil"),
    same("COMPLEX_ABS", "ComplexAbs"),
    same("COS", "Cos"),
    same("CUMSUM", "Cumsum").with_scalars(&[1]),
    same("DEQUANTIZE", "Cast"),
    same("DIV", "Div"),
    same("ELU", "Elu"),
    same("EQUAL", "Equal"),
    same("EXP", "Exp"),
    same("FAKE_QUANT", "FakeQuantWithMinMaxArgs"),
    same("FLOOR", "Floor"),
    same("FLOOR_DIV", "FloorDiv"),
    same("FLOOR_MOD", "FloorMod"),
    same("GREATER", "Greater"),
    same("GREATER_EQUAL", "GreaterEqual"),
    same("HASHTABLE_FIND", "LookupTableFindV2").with_scalars(&[2]),
    same("HASHTABLE_IMPORT", "LookupTableImportV2"),
    same("IMAG", "Imag"),
    same("LEAKY_RELU", "LeakyRelu"),
    same("LESS", "Less"),
    same("LESS_EQUAL", "LessEqual"),
    same("LOCAL_RESPONSE_NORMALIZATION", "LRN"),
    same("LOG", "Log"),
    same("LOGICAL_AND", "LogicalAnd"),
    same("LOGICAL_NOT", "LogicalNot"),
    same("LOGICAL_OR", "LogicalOr"),
    same("LOGISTIC", "Sigmoid"),
    same("LOG_SOFTMAX", "LogSoftmax"),
    same("MUL", "Mul"),
    same("MULTINOMIAL", "Multinomial").with_scalars(&[1]),
    same("NEG", "Neg"),
    same("NOT_EQUAL", "NotEqual"),
    same("POW", "Pow"),
    same("RANDOM_STANDARD_NORMAL", "RandomStandardNormal"),
    same("RANDOM_UNIFORM", "RandomUniform"),
    same("RANGE", "Range").with_scalars(&[0, 1, 2]),
    same("REAL", "Real"),
    same("RELU", "Relu"),
    same("RELU6", "Relu6"),
    same("RESIZE_BILINEAR", "ResizeBilinear"),
    same("RFFT2D", "RFFT2D"),
    same("RIGHT_SHIFT", "RightShift"),
    same("ROUND", "Round"),
    same("RSQRT", "Rsqrt"),
    same("SEGMENT_SUM", "SegmentSum"),
    same("SIGN", "Sign"),
    same("SIN", "Sin"),
    same("SQRT", "Sqrt"),
    same("SQUARE", "Square"),
    same("SQUARED_DIFFERENCE", "SquaredDifference"),
    same("STABLEHLO_MAXIMUM", "Maximum"),
    same("STABLEHLO_MINIMUM", "Minimum"),
    same("STABLEHLO_SHIFT_LEFT", "LeftShift"),
    same("STABLEHLO_ADD", "AddV2"),
    same("STABLEHLO_MULTIPLY", "Mul"),
    same("SUB", "Sub"),
    same("TANH", "Tanh"),
    same("UNSORTED_SEGMENT_MAX", "UnsortedSegmentMax").with_scalars(&[2]),
    same("UNSORTED_SEGMENT_MIN", "UnsortedSegmentMin").with_scalars(&[2]),
    same("UNSORTED_SEGMENT_PROD", "UnsortedSegmentProd").with_scalars(&[2]),
    same("UNSORTED_SEGMENT_SUM", "UnsortedSegmentSum").with_scalars(&[2]),
    moves("ARG_MAX", "ArgMax", &[1]),
    moves("ARG_MIN", "ArgMin", &[1]),
    moves("ASSIGN_VARIABLE", "AssignVariableOp", &[]),
    moves("BATCH_TO_SPACE_ND", "BatchToSpaceND", &[]),
    moves("BITCAST", "Bitcast", &[]),
    moves("BROADCAST_TO", "BroadcastTo", &[]),
    moves("CAST", "Cast", &[]),
    moves("DENSIFY", "Identity", &[]),
    moves("DEPTH_TO_SPACE", "DepthToSpace", &[]),
    moves("EXPAND_DIMS", "ExpandDims", &[1]),
    moves("FILL", "Fill", &[1]),
    moves("GATHER_ND", "GatherNd", &[]),
    moves("MATRIX_DIAG", "MatrixDiag", &[]),
    moves("MATRIX_SET_DIAG", "MatrixSetDiag", &[]),
    moves("MAXIMUM", "Maximum", &[]),
    moves("MINIMUM", "Minimum", &[]),
    moves("ONE_HOT", "OneHot", &[1, 2, 3]),
    moves("PACK", "Pack", &[]),
    moves("PADV2", "PadV2", &[2]),
    moves("RANK", "Rank", &[]),
    moves("READ_VARIABLE", "ReadVariableOp", &[]),
    moves("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", &[]),
    moves("REVERSE_SEQUENCE", "ReverseSequence", &[]),
    moves("REVERSE_V2", "ReverseV2", &[]),
    moves("SCATTER_ND", "ScatterNd", &[]),
    moves("SELECT_V2", "SelectV2", &[]),
    moves("SHAPE", "Shape", &[]),
    moves("SLICE", "Slice", &[]),
    moves("SPACE_TO_DEPTH", "SpaceToDepth", &[]),
    moves("SPLIT", "Split", &[0]),
    moves("SPLIT_V", "SplitV", &[2]),
    moves("SQUEEZE", "Squeeze", &[]),
    moves("TILE", "Tile", &[]),
    moves("TOPK_V2", "TopKV2", &[1]),
    moves("TRANSPOSE", "Transpose", &[]),
    moves("UNIQUE", "Unique", &[]),
    moves("UNPACK", "Unpack", &[]),
    moves("WHERE", "Where", &[]),
    moves("ZEROS_LIKE", "ZerosLike", &[]),
];
