"""Records a program's launches, and replays them without the program under Tegula and Triton.

`recorder` runs inside the program. It keeps each distinct launch as a `recording.Launch`, which `variant` fills
with code from `packing` and memory from `sampling`.

`pool` hands launches to `worker` processes, which rebuild them with `unpacking` and `memory`, run them through
`compilers`, and judge them with `difference`. Only the `tegula` command imports this.

`tegula profile` shares `command_line` and `listening`.
"""
