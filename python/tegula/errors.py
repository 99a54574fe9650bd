"""The exceptions that Tegula raises. The native library picks among them by name."""


class TegulaError(Exception):
    """The base of them all."""


class CompilationError(TegulaError):
    """A mistake in a kernel's source. The message shows the line."""

    @property
    def error_message(self) -> str:
        return str(self)


class CompileTimeAssertionFailure(CompilationError):
    """A failed `tl.static_assert`. The autotuner skips the configuration."""

    is_after_writes = False  # As it can be when Python steps through the kernel.


class UnsupportedError(CompilationError):
    """A valid kernel that this target cannot run."""


class ArgumentError(TegulaError, TypeError, ValueError, OverflowError, AssertionError):
    """A launch or call that was refused before anything ran. Its other bases are what Triton raises for those."""


class OutOfResources(TegulaError):
    """The kernel needs more threads, registers or shared memory than the device has."""

    def __init__(self, required: object, limit: object = None, name: str | None = None) -> None:
        """Takes a message, or the amounts and the name of a resource."""
        super().__init__(required, limit, name)
        self.required, self.limit, self.name = required, limit, name

    def __str__(self) -> str:
        if self.name is None:
            return f"out of resource: {self.required}"
        return f"out of resource: {self.name}; the kernel needs {self.required}, and the device has {self.limit}"


class PTXASError(TegulaError):
    """NVIDIA's assembler or AMD's linker refused the generated code."""


class AutotunerError(TegulaError):
    """The autotuner has no configuration left to run."""


class DeviceError(TegulaError, RuntimeError):
    """A driver or the operating system failed."""


class KernelFault(TegulaError, RuntimeError):
    """A kernel failed an assert or a test of checked mode; or, in the simulator, strayed, raced or deadlocked."""


class InternalError(TegulaError):
    """A bug in Tegula."""


TritonError = TegulaError
InterpreterError = KernelFault
UnsupportedLanguageConstruct = CompilationError
