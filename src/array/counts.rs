//! Counting the elements that fall in each bin.

use super::Expr;
use crate::{Integer, Real};

shared_methods!(impl[T: Integer] T {
    /// How often each integer from 0 on occurs in a vector. The result has at least `length` counts. The elements are
    /// computed at once, to find the greatest. A negative one is an error, and so are `u64` and an empty vector.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [4], vec![2, 0, 2, 2])?;
    /// assert_eq!(a.bincount(4).to_vec()?, [1, 0, 3, 0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn bincount(self, length: usize) -> Expr<i64> {
        self.then(|on, view| on.bincount(view, None, length))
    }

    /// Like [`bincount`](Self::bincount), with the sum of each integer's weights in place of its count.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![1, 0, 1])?;
    /// let weights = Array::from_vec(a.device(), [3], vec![0.5, 2.0, 0.25])?;
    /// assert_eq!(a.bincount_weighted(&weights, 0).to_vec()?, [2.0, 0.75]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn bincount_weighted(self, weights: impl Into<Expr<f64>>, length: usize) -> Expr<f64> {
        self.then_with(weights.into(), |on, view, weights| on.bincount(view, Some(weights), length))
    }
});

shared_methods!(impl[T: Real] T {
    /// How many elements lie between each two neighbours of `edges`, which must not decrease. A bin includes its lower
    /// edge, and the last bin its upper edge too. The edges are computed at once, to be checked.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [5], vec![0.0, 0.5, 1.0, 2.0, 7.0])?;
    /// let edges = Array::from_vec(a.device(), [3], vec![0.0, 1.0, 2.0])?;
    /// assert_eq!(a.histogram(&edges).to_vec()?, [2, 2]);
    /// assert!(a.histogram(-&edges).to_vec().is_err());
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn histogram(self, edges: impl Into<Expr<T>>) -> Expr<i64> {
        self.then_with(edges.into(), |on, view, edges| on.checked_histogram(view, edges, None))
    }

    /// Like [`histogram`](Self::histogram), with the sum of each bin's weights in place of its count.
    ///
    /// ```
    /// # use ndfuse::{Array, Device};
    /// let a = Array::from_vec(Device::from_env()?, [3], vec![0.5, 1.5, 0.25])?;
    /// let edges = Array::from_vec(a.device(), [3], vec![0.0, 1.0, 2.0])?;
    /// assert_eq!(a.histogram_weighted(&edges, &a * 2.0).to_vec()?, [1.5, 3.0]);
    /// # Ok::<(), ndfuse::Error>(())
    /// ```
    fn histogram_weighted(self, edges: impl Into<Expr<T>>, weights: impl Into<Expr<f64>>) -> Expr<f64> {
        match weights.into().0 {
            Ok(weights) => self.then_with(edges.into(), |on, view, edges| on.checked_histogram(view, edges, Some(&weights.view))),
            Err(error) => Expr(self.0.and(Err(error))),
        }
    }
});
