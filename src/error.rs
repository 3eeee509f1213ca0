use std::fmt;

/// Why an op refused its input.
///
/// The tensor methods panic with this text. Plans, the `*_output_shape` functions and the `try_`
/// forms return it instead.
///
/// ```
/// use burn_shapeops::{ErrorKind, repeat_output_shape};
///
/// let error = repeat_output_shape([3], Some(0), [1, 2]).unwrap_err();
/// assert_eq!(error.op(), "repeat_interleave");
/// assert_eq!(error.kind(), ErrorKind::InvalidArgument);
/// assert!(error.to_string().contains("2 counts for an axis of length 3"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    op: &'static str,
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`].
///
/// ```
/// use burn_shapeops::{ErrorKind, repeat_output_shape};
///
/// let error = repeat_output_shape([4], Some(0), usize::MAX).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::TooLarge);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument makes no sense, or does not fit the tensor.
    InvalidArgument,
    /// The result's size overflows, or the device cannot hold it.
    TooLarge,
    /// Reading from the device failed.
    Device,
}

impl Error {
    /// The op that refused its input.
    pub fn op(&self) -> &'static str {
        self.op
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(op: &'static str, kind: ErrorKind, message: String) -> Self {
        Self { op, kind, message }
    }

    /// The same error, for an op that does another as one of its steps.
    pub(crate) fn of_op(self, op: &'static str) -> Self {
        Self { op, ..self }
    }

    /// The same error, with a sentence after it.
    pub(crate) fn with_note(self, note: impl fmt::Display) -> Self {
        Self { message: format!("{}. {note}", self.message), ..self }
    }

    pub(crate) fn read_failed(op: &'static str, cause: impl fmt::Display) -> Self {
        let message = format!("reading from the device failed: {cause}");
        Self::new(op, ErrorKind::Device, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.op, self.message)
    }
}

impl std::error::Error for Error {}

/// One use of an op. It puts the op's name and the input's shape into every error.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub op: &'static str,
    pub shape: &'a [usize],
}

impl<'a> Call<'a> {
    pub fn new(op: &'static str, shape: &'a [usize]) -> Self {
        Self { op, shape }
    }

    pub fn invalid(self, reason: impl fmt::Display) -> Error {
        self.error(ErrorKind::InvalidArgument, &reason)
    }

    pub fn too_large(self, reason: impl fmt::Display) -> Error {
        self.error(ErrorKind::TooLarge, &reason)
    }

    /// The error for a result of this shape that the host's allocator refuses.
    pub fn no_memory(self, output: &[usize], bytes: u128) -> Error {
        self.too_large(format_args!(
            "the result {output:?} needs {bytes} bytes, which cannot be allocated"
        ))
    }

    /// An empty vector with room for `len` items. Whatever grows with the input is allocated so,
    /// since a plain `Vec` aborts where memory is refused.
    pub fn reserve<T>(self, len: usize) -> Result<Vec<T>, Error> {
        crate::capacity::reserve(len).ok_or_else(|| {
            let bytes = len as u128 * size_of::<T>() as u128;
            self.too_large(format_args!("{bytes} bytes of working memory cannot be allocated"))
        })
    }

    #[cold]
    fn error(self, kind: ErrorKind, reason: &dyn fmt::Display) -> Error {
        let message = match self.shape {
            [] => reason.to_string(),
            shape => format!("{reason} (input shape {shape:?})"),
        };
        Error::new(self.op, kind, message)
    }
}

/// Returns an invalid-argument error from the enclosing function unless the condition holds.
macro_rules! ensure {
    ($call:expr, $condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err($call.invalid(format_args!($($reason)+)));
        }
    };
}
pub(crate) use ensure;

/// Prints an argument as it was written. Floats are kept as f64, where `0.485f32` has 17 digits.
#[derive(Clone, Copy)]
pub(crate) struct AsWritten(pub f64);

impl fmt::Debug for AsWritten {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (wide, narrow) = (self.0, self.0 as f32);
        // Every digit of an integer counts, where the message says that a dtype cannot hold it.
        let integer = wide.fract() == 0.0 && wide.abs() <= u64::MAX as f64;
        match f64::from(narrow) == wide && !integer {
            true => fmt::Debug::fmt(&narrow, f),
            false => fmt::Debug::fmt(&wide, f),
        }
    }
}

pub(crate) trait OrPanic<T> {
    /// Like `unwrap`, but the panic's message is the error's own text.
    fn or_panic(self) -> T;
}

impl<T> OrPanic<T> for Result<T, Error> {
    #[track_caller]
    fn or_panic(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{error}"),
        }
    }
}
