//! Three kinds of handle: a resource, a pair of strings, and a reference to such a pair. An array lives as long as any
//! handle to it does.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::cells::Cells;
use crate::Variable;
use crate::prelude::*;

type TensorArray = Mutex<Cells>;

static BY_NAME: Mutex<BTreeMap<Vec<u8>, Weak<TensorArray>>> = Mutex::new(BTreeMap::new());

/// The bytes of a name, which own the array that they name.
struct Name {
    text: Vec<u8>,
    _array: Arc<TensorArray>,
}

impl AsRef<[u8]> for Name {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        BY_NAME.lock().remove(&self.text);
    }
}

/// A handle of the kind that this node's first output is.
pub(super) fn new(call: &Call<'_>, cells: Cells) -> Tensor {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let (array, output) = (Arc::new(Mutex::new(cells)), &call.definition().output_arg[0]);
    if thalweg_formats::dtype_of(output.r#type) == Ok(DType::Resource) {
        return Tensor::resource(array);
    }
    let text = format!("{}_{}", call.name(), NEXT.fetch_add(1, Ordering::Relaxed)).into_bytes();
    BY_NAME.lock().insert(text.clone(), Arc::downgrade(&array));
    let pair = Tensor::vector(vec![Text::from("_tensor_arrays"), Text::from_owner(Name { text, _array: array })]);
    if output.is_ref { Variable::holding(&call.name(), pair) } else { pair }
}

pub(super) fn open<T>(handle: &Tensor, use_cells: impl FnOnce(&mut Cells) -> Result<T>) -> Result<T> {
    let named;
    let array = match handle.dtype() {
        DType::String => {
            let [_, name] = handle.values::<Text>()? else { bail!("the handle of a TensorArray is two strings") };
            named = BY_NAME.lock().get(&name[..]).and_then(Weak::upgrade);
            named.as_deref().ok_or_else(|| error!(NotFound, "there is no array {:?}", String::from_utf8_lossy(name)))?
        }
        _ => match handle.object::<TensorArray>() {
            Ok(array) => array,
            Err(_) => {
                let pair = handle.object::<Variable>().and_then(|variable| variable.read_as(DType::String));
                return open(&pair.map_err(|_| error!("the handle is not that of a TensorArray"))?, use_cells);
            }
        },
    };
    let mut cells = array.lock();
    require!(!cells.is_closed, "the array has been closed");
    use_cells(&mut cells)
}
