# Finding libtegula, calling it, and its devices.

using Base.Libc.Libdl: dlopen, dlsym

const Handle = Ptr{Cvoid}
const library = Ref(C_NULL)

"What the library refused or failed to do."
struct TegulaError <: Exception
    message::String
end

Base.showerror(io::IO, error::TegulaError) = print(io, "TegulaError: ", error.message)

function library_path()
    haskey(ENV, "TEGULA_LIBRARY") && return ENV["TEGULA_LIBRARY"]
    # An installed package lies in PREFIX/share/tegula/julia/Tegula.
    prefix = normpath(@__DIR__, "../../../../..")
    installed = filter(isfile, [joinpath(prefix, folder, "libtegula.so") for folder in ("lib", "lib64")])
    return isempty(installed) ? "libtegula.so" : first(installed)
end

function lookup(name::Symbol)
    if library[] == C_NULL
        path = library_path()
        handle = dlopen(path; throw_error=false)
        isnothing(handle) && throw(TegulaError("cannot load $path; set TEGULA_LIBRARY to the path of libtegula.so"))
        library[] = handle
    end
    address = dlsym(library[], name; throw_error=false)
    isnothing(address) && throw(TegulaError("this library has no $name; the runtime library only loads bundles"))
    return address
end

"As `@ccall`, for a function of the library. Its address is looked up on the first call."
macro c(typed_call)
    call, result = typed_call.args
    address = Ref(C_NULL)
    target = :($address[] == C_NULL ? ($address[] = lookup($(QuoteNode(call.args[1])))) : $address[])
    values = [argument.args[1] for argument in call.args[2:end]]
    types = [argument.args[2] for argument in call.args[2:end]]
    return esc(:(ccall($target, $result, ($(types...),), $(values...))))
end

function check(error::Handle)
    error == C_NULL && return
    message = unsafe_string(@c tegula_error_message(error::Handle)::Cstring)
    @c tegula_error_free(error::Handle)::Cvoid
    throw(TegulaError(message))
end

"Runs a call that gives a handle through its last parameter."
function made_by(call)
    result = Ref(C_NULL)
    check(call(result))
    return result[]
end

find_device(name::AbstractString) = made_by(out -> @c tegula_device_find(name::Cstring, out::Ref{Handle})::Handle)
device_at(index) = @c tegula_device_at(index::Csize_t)::Handle

"""
    Tegula.devices() -> Vector{String}

The names of the devices: "cpu", and then any GPUs, such as "cuda:0".
"""
function devices()
    count = Int(@c tegula_device_count()::Csize_t)
    return [unsafe_string(@c tegula_device_name(device_at(index)::Handle)::Cstring) for index in 0:count-1]
end

"""
    Tegula.synchronize(device)

Waits for all streams of a device, such as "cuda:0", and throws if a kernel on it has failed.
"""
synchronize(device::AbstractString) = check(@c tegula_device_synchronize(find_device(device)::Handle)::Handle)
