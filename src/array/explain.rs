//! What an array is waiting for.

use super::Array;
use crate::Element;
use crate::error::{Result, record};
use crate::profile::explain_view;

impl<T: Element> Array<T> {
    /// The bytecode that a read of the array would run, the kernels that it would become, and their code. Nothing is
    /// run or changed. The text is for people, and its form may change.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let x = Array::from_vec(Device::open("cpu")?, [100_000], vec![0.5; 100_000])?;
    /// let y = (&x * &x).sqrt().into_array()?;
    /// assert!(y.explain()?.contains("2 instructions in 1 kernel"));
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn explain(&self) -> Result<String> {
        record(self.view.runtime(), |on| explain_view(on, &self.view))
    }
}
