//! Arrays in a device's memory.

use std::{fmt, ptr};

use crate::error::{check, created, Error, Result};
use crate::{sys, Device, Element};

/// An array on a device. Its elements are reached only by copying, which waits for the default stream's earlier work.
pub struct Buffer<T: Element> {
    raw: *mut sys::tegula_buffer,
    address: *mut T,
    len: usize,
    device: Device,
}

// SAFETY: any thread may use a buffer, and only `&mut self` writes to it.
unsafe impl<T: Element> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Buffer<T> {}

impl<T: Element> Buffer<T> {
    /// `len` zeros.
    pub fn zeros(device: Device, len: usize) -> Result<Self> {
        let too_many = || Error::argument(format!("{len} elements are too many for a buffer"));
        let size = len.checked_mul(size_of::<T>()).ok_or_else(too_many)?;
        // SAFETY: the device is valid, and so is the buffer once it is created.
        unsafe {
            let raw = created(|buffer| sys::tegula_buffer_allocate(device.0, size, buffer))?;
            Ok(Self { raw, address: sys::tegula_buffer_address(raw).cast(), len, device })
        }
    }

    /// A copy of `elements`.
    pub fn from_slice(device: Device, elements: &[T]) -> Result<Self> {
        let mut buffer = Self::zeros(device, elements.len())?;
        buffer.write(0, elements)?;
        Ok(buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whose memory it is.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The first element's address on the device.
    pub fn as_ptr(&self) -> *mut T {
        self.address
    }

    fn byte_offset(&self, first: usize, count: usize) -> Result<usize> {
        if first > self.len || count > self.len - first {
            return Err(Error::argument(format!("{count} elements from {first} on lie outside {self:?}")));
        }
        Ok(first * size_of::<T>())
    }

    /// Overwrites the elements from `first` on.
    pub fn write(&mut self, first: usize, from: &[T]) -> Result<()> {
        let offset = self.byte_offset(first, from.len())?;
        // SAFETY: the slice holds that many bytes, and the copy is complete on return.
        unsafe {
            check(sys::tegula_buffer_write(self.raw, offset, from.as_ptr().cast(), size_of_val(from), ptr::null_mut()))
        }
    }

    /// Fills `to` with the elements from `first` on.
    pub fn read(&self, first: usize, to: &mut [T]) -> Result<()> {
        let offset = self.byte_offset(first, to.len())?;
        let size = size_of_val(to);
        // SAFETY: the slice holds that many bytes, and the copy is complete on return.
        unsafe { check(sys::tegula_buffer_read(self.raw, offset, to.as_mut_ptr().cast(), size, ptr::null_mut())) }
    }

    /// A copy of all elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut elements = vec![T::default(); self.len];
        self.read(0, &mut elements)?;
        Ok(elements)
    }
}

impl<T: Element> Drop for Buffer<T> {
    fn drop(&mut self) {
        // SAFETY: the buffer is ours. This waits for the kernels that may still use it.
        unsafe { sys::tegula_buffer_free(self.raw) }
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a buffer of {} {:?} on {:?}", self.len, T::DTYPE, self.device)
    }
}
