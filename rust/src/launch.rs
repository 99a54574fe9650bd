//! A launch's grid and place.

use std::ffi::c_void;
use std::{ptr, slice};

use crate::error::{borrowed, contain, Error, Result};
use crate::{sys, Argument, Device, Stream};

/// A launch's arguments, with the constants that defaults and autotuning have supplied.
pub struct Chosen<'a>(&'a [sys::tegula_argument]);

impl Chosen<'_> {
    /// The argument of this name, if it is an integer.
    pub fn integer(&self, name: &str) -> Option<i64> {
        // SAFETY: a grid function gets named arguments.
        let argument = self.0.iter().find(|argument| unsafe { borrowed(argument.name) } == name)?;
        match argument.kind {
            // SAFETY: the kind says which field is set.
            sys::INTEGER => Some(unsafe { argument.value.integer }),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
enum Grid<'a> {
    /// `None` if an extent is out of range.
    Fixed(Option<[u32; 3]>),
    Computed(&'a (dyn Fn(&Chosen) -> [u32; 3] + Sync)),
}

/// How many programs run, and where. An array of one to three extents converts to it.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    grid: Grid<'a>,
    device: Option<Device>,
    stream: Stream,
}

impl<I: TryInto<u32>, const N: usize> From<[I; N]> for Launch<'_> {
    fn from(extents: [I; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a grid has one to three axes") };
        let mut grid = [1; 3];
        let fits = grid.iter_mut().zip(extents).all(|(axis, extent)| extent.try_into().map(|n| *axis = n).is_ok());
        Self { grid: Grid::Fixed(fits.then_some(grid)), device: None, stream: Stream::DEFAULT }
    }
}

impl<'a> Launch<'a> {
    /// A grid that depends on what autotuning chooses.
    pub fn computed(grid: &'a (dyn Fn(&Chosen) -> [u32; 3] + Sync)) -> Self {
        Self { grid: Grid::Computed(grid), device: None, stream: Stream::DEFAULT }
    }

    /// Names the device, which the arrays otherwise choose, and the stream.
    pub fn on(self, device: Device, stream: Stream) -> Self {
        Self { device: Some(device), stream, ..self }
    }

    /// The result points to `self` and `arguments`.
    pub(crate) fn raw(&self, arguments: &[Argument]) -> Result<sys::tegula_launch> {
        let mut launch = sys::tegula_launch {
            arguments: arguments.as_ptr().cast(),
            argument_count: arguments.len(),
            grid: [1; 3],
            grid_function: None,
            grid_context: ptr::null_mut(),
            device: self.device.map_or(ptr::null_mut(), |device| device.0),
            stream: self.stream.0,
        };
        match &self.grid {
            Grid::Fixed(Some(grid)) => launch.grid = *grid,
            Grid::Fixed(None) => return Err(Error::argument("a grid's extents must be from 0 to 2^32 - 1")),
            Grid::Computed(function) => {
                launch.grid_function = Some(compute_grid);
                launch.grid_context = ptr::from_ref(function).cast_mut().cast();
            }
        }
        Ok(launch)
    }
}

unsafe extern "C" fn compute_grid(
    context: *mut c_void,
    arguments: *const sys::tegula_argument,
    count: usize,
    grid: *mut [u32; 3],
) -> sys::Status {
    // SAFETY: `raw` set the context, and the library gives the rest.
    let (function, arguments, grid) = unsafe {
        let arguments = if count == 0 { &[] } else { slice::from_raw_parts(arguments, count) };
        (*context.cast::<&(dyn Fn(&Chosen) -> [u32; 3] + Sync)>(), arguments, &mut *grid)
    };
    match contain("the grid's function", || *grid = function(&Chosen(arguments))) {
        Ok(()) => ptr::null_mut(),
        Err(message) => Error::argument(message).into_status(),
    }
}
