use std::io::Write;

use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("ReadFile", |call| Ok([Tensor::scalar(read_file(call, &call.inputs[0])?)].into())),
    Op::host("WriteFile", write_file),
];

/// The contents of the file that a scalar string names.
pub(crate) fn read_file(call: &Call<'_>, name: &Tensor) -> Result<Text> {
    let path = Call::path(name.item()?)?;
    call.files().read(path).map(Text::from).map_err(|error| error.about(format_args!("{path:?}")))
}

fn write_file(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [name, content] = call.inputs()?;
    call.files().write(Call::path(name.item()?)?, |file| Ok(file.write_all(content.item::<Text>()?)?))?;
    Ok(Vec::new())
}
