"""Names, paths and printed strings stay text, in assembly, in file names and in format strings."""

import importlib.util

import pytest
import torch

import tegula

AWKWARD = '%s %n %d 100% {0} "quoted" \\ */ // ; .entry \t größe 幅'


def load(folder, name, parameter="out", body="tl.store({0}, tl.exp(tl.load({0})))"):
    path = folder / f"{AWKWARD.replace('/', '')}\n.py"
    source = f"@tegula.jit\ndef {name}({parameter}):\n    {body.replace('{0}', parameter, 2)}\n"
    path.write_text(f"import tegula\nimport tegula.language as tl\nTEXT = {AWKWARD!r}\n{source}", encoding="utf-8")
    module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("awkward", path))
    spec.loader.exec_module(module)
    return getattr(module, name)


@pytest.mark.parametrize("name", ["größe_幅", "_", "ret", "vprintf", "memcpy", "expf", "v0", "k" * 300], ids=ascii)
def test_any_name_runs(device, tmp_path, monkeypatch, name):
    monkeypatch.setenv("TEGULA_DUMP", str(tmp_path / "dump"))
    out = torch.zeros(1, device=device)
    load(tmp_path, name, parameter=name)[(1,)](out)
    assert out.item() == 1
    assert len(list((tmp_path / "dump").iterdir())) == 1


def test_printed_text_is_not_a_format(target, tmp_path, capfd):
    load(tmp_path, "kernel", body="tl.device_print(TEXT, tl.load(out))")[(1,)](torch.tensor([7], device=target.device))
    if target.device != "cpu":
        torch.cuda.synchronize()
    assert f"{AWKWARD}: 7\n" in capfd.readouterr().out


def test_assertion_keeps_its_text(target, tmp_path):
    if target.device != "cpu":
        pytest.skip("a failed assertion ends a GPU's context")
    kernel = load(tmp_path, "kernel", body="tl.device_assert(tl.load(out) < 0, TEXT)")
    with pytest.raises(tegula.errors.KernelFault) as caught:
        kernel[(1,)](torch.tensor([7]), debug=True)
    assert AWKWARD in str(caught.value)
    assert kernel.file_name in str(caught.value)
