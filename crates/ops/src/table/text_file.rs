//! Filling a table from a vocabulary file, with an entry on each line.

use super::store::{Kind, Table};
use crate::prelude::*;
use crate::string::{parse_numbers, quoted, read_file};

pub(super) const OPS: &[Op] =
    &[Op::host("InitializeTableFromTextFile", initialise), Op::host("InitializeTableFromTextFileV2", initialise)];

const WHOLE_LINE: i64 = -2;
const LINE_NUMBER: i64 = -1;

fn initialise(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [table, path] = call.inputs()?;
    let table = table.object::<Table>()?;
    require!(table.kind == Kind::Fixed, "a mutable table has no initialiser");
    let (content, name) = (read_file(call, path)?, quoted(path.item::<Text>()?));
    let fill = || {
        let lines = lines(&content, call.attr::<i64>("vocab_size")?.try_into().ok())?;
        let keys = column(call, &lines, call.attr("key_index")?, table.keys.dtype)?;
        table.import(&keys, &column(call, &lines, call.attr("value_index")?, table.values.dtype)?)
    };
    // Several nodes may share one table, and each brings an initialiser.
    if table.len() == 0 {
        fill().map_err(|error| error.about(name))?;
    }
    Ok(Vec::new())
}

/// Exactly `count` lines, if that is given.
fn lines(content: &Text, count: Option<usize>) -> Result<Vec<Text>> {
    let mut lines = Vec::new();
    for line in content.split_inclusive(|&byte| byte == b'\n').take(count.unwrap_or(usize::MAX)) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = if line.contains(&b'\r') {
            line.iter().copied().filter(|&byte| byte != b'\r').collect::<Vec<_>>().into()
        } else {
            content.slice_ref(line)
        };
        require!(!line.is_empty(), "line {} is empty", lines.len() + 1);
        lines.push(line);
    }
    let count = count.unwrap_or(lines.len());
    require!(lines.len() == count, "it has {} lines for a vocabulary of {count}", lines.len());
    Ok(lines)
}

fn column(call: &Call<'_>, lines: &[Text], index: i64, dtype: DType) -> Result<Tensor> {
    let [delimiter] = call.attr::<Text>("delimiter")?[..] else { bail!("the delimiter must be one byte") };
    if index == LINE_NUMBER {
        require!(dtype == DType::I64, "line numbers are int64, and the table wants {dtype}");
        let first: i64 = call.attr("offset")?;
        return Ok(Tensor::vector((0..lines.len() as i64).map(|line| line.wrapping_add(first)).collect()));
    }
    let field = |(number, line): (usize, &Text)| {
        let field =
            if index == WHOLE_LINE { Some(&line[..]) } else { line.split(|&b| b == delimiter).nth(index as usize) };
        Ok(line.slice_ref(field.ok_or_else(|| error!("line {number} has no column {index}"))?))
    };
    let fields = Tensor::vector((1..).zip(lines).map(field).collect::<Result<_>>()?);
    if dtype == DType::String { Ok(fields) } else { parse_numbers(&fields, dtype) }
}
