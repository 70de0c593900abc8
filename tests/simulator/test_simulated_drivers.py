"""The stand-in drivers keep the real ones' rules for launches, images, streams and graphs."""

import ctypes

import numpy as np
import pytest

import stand_in
import support
from stand_in import DriverError

ADD_N = """
    %old = load i32, ptr addrspace(1) %mine, align 4
    %new = add i32 %old, %n
    store i32 %new, ptr addrspace(1) %mine, align 4"""
POISON = 0x7FFF7FFF
BLOCKING, NON_BLOCKING = 0, 1
GLOBAL_MODE = 0


@pytest.fixture(params=support.GPUS)
def gpu(request, tmp_path):
    return stand_in.Gpu(request.param, tmp_path)


@pytest.fixture
def data(gpu):
    address = gpu.make("allocate", 256)
    yield address
    gpu.free(address)


@pytest.fixture
def streams(gpu, data):
    made = [gpu.make("create_stream", NON_BLOCKING) for _ in range(2)]
    yield made
    for stream in made:
        gpu.destroy_stream(stream)


def order(gpu, first, second):
    event = gpu.make("create_event", 0)
    gpu.record(event, first)
    gpu.wait(second, event, 0)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"grid": (0, 1, 1)}, "no device runs"),
        ({"grid": (2**31, 1, 1)}, "no device runs"),
        ({"grid": (1, 65536, 1)}, "no device runs"),
        ({"grid": (1, 1, 65536)}, "no device runs"),
        ({"block": (0, 1, 1)}, "no device runs"),
        ({"block": (1025, 1, 1)}, "no device runs"),
        ({"block": (64, 32, 1)}, "no device runs"),
        ({"block": (257, 1, 1)}, "at most 256 threads a block, not 257"),
        ({"shared": 65537}, "needs 65537 bytes of shared memory"),
    ],
)
def test_a_launch_beyond_the_limits_is_refused(gpu, data, sizes, message):
    with pytest.raises(DriverError, match=message):
        gpu.start(gpu.kernel(ADD_N), data, **sizes)
    assert gpu.read(data, 1) == POISON


def test_hip_limits_the_threads_of_a_whole_grid(tmp_path):
    gpu = stand_in.Gpu("hip", tmp_path)
    with pytest.raises(DriverError, match="no device runs"):
        gpu.start(gpu.kernel(ADD_N), 0, grid=(2**24, 1, 1), block=(256, 1, 1))


def test_every_block_of_a_grid_runs_once(gpu, data):
    gpu.fill(data, 0, 64, 0)
    gpu.start(gpu.kernel(ADD_N), data, n=1, grid=(2, 65535, 3), block=(1, 1, 1))
    assert gpu.read(data, 2).tolist() == [2 * 65535 * 3, 0]


def test_arguments_may_come_in_one_buffer(gpu, data):
    buffer, size = np.array([data, 5]), ctypes.c_size_t(12)
    end = 3 if gpu.vendor == "hip" else 0
    extra = np.array([1, buffer.ctypes.data, 2, ctypes.addressof(size), end])
    launch = gpu.kernel(ADD_N), 1, 1, 1, 1, 1, 1, 0, 0, 0, extra.ctypes.data
    gpu.launch(*launch)
    assert gpu.read(data, 1) == POISON + 5
    size.value = 11
    with pytest.raises(DriverError, match="lacks an argument"):
        gpu.launch(*launch)


@pytest.mark.parametrize(
    ("file", "ordinals"),
    [
        ("k.sm_90.cubin", {0}),
        ("k.sm_80.cubin", {2}),
        ("k.sm_86.cubin", set()),
        ("k.sm_80.ptx", {0, 2}),
        ("k.compute_86.ptx", {0}),
        ("k.gfx942.hsaco", {0}),
        ("k.gfx1100.hsaco", {2}),
        ("k.gfx90a.hsaco", set()),
    ],
)
def test_an_image_loads_only_where_it_could_run(gpu, file, ordinals):
    image = stand_in.write_image(gpu.folder, file, ADD_N)
    for ordinal in (2, 0):
        gpu.use_device(ordinal)
        if ordinal in ordinals and gpu.is_own(file.removeprefix("k.")):
            gpu.make("load", image)
        else:
            with pytest.raises(DriverError, match=f"209: {file} cannot run on {gpu.target}"):
                gpu.make("load", image)


def test_a_foreign_image_or_an_unknown_kernel_is_an_error(gpu):
    with pytest.raises(DriverError, match="200: the image is from no library"):
        gpu.make("load", b".version 8.0")
    file = "k.sm_90.ptx" if gpu.vendor == "cuda" else "k.gfx942.hsaco"
    module = gpu.make("load", stand_in.write_image(gpu.folder, file, ADD_N))
    with pytest.raises(DriverError, match=r"500: .* has no kernel called exchange"):
        gpu.make("function", module, b"exchange")


def test_a_kernel_runs_only_on_the_device_that_loaded_it(gpu, data):
    gpu.use_device(1)
    kernel = gpu.kernel(ADD_N)
    gpu.use_device(0)
    with pytest.raises(DriverError, match="400: kernel was not loaded in the stream's context"):
        gpu.start(kernel, data)


def test_bad_copies_frees_and_handles_are_errors(gpu, data):
    host = np.zeros(65, np.int32).ctypes
    stream, freed = gpu.make("create_stream", 0), gpu.make("allocate", 4)
    gpu.destroy_stream(stream)
    gpu.free(freed)
    for call, arguments, message in (
        (gpu.upload, (data, host.data, 260, 0), "1: out-of-bounds copy"),
        (gpu.fill, (data + 4, 0, 64, 0), "1: out-of-bounds copy or fill"),
        (gpu.upload, (host.data, host.data, 4, 0), "1: .* is not in live device memory"),
        (gpu.download, (data, data, 4, 0), "1: .* is device memory, not the host's"),
        (gpu.free, (freed,), "1: cannot free"),
        (gpu.free, (data + 4,), "1: cannot free"),
        (gpu.synchronize_stream, (stream,), "400: .* is not a live stream"),
        (gpu.synchronize_stream, (12345,), "400: .* is not a live stream"),
        (gpu.make, ("allocate", 1 << 60), "2: "),
    ):
        with pytest.raises(DriverError, match=f"^{message}"):
            call(*arguments)


def test_an_upload_takes_its_source_as_it_is_at_the_call(gpu, data, streams):
    source = np.arange(64, dtype=np.int32)
    gpu.upload(data, source.ctypes.data, 256, streams[0])
    source[:] = 0
    assert gpu.read(data, 64, streams[0]).tolist() == list(range(64))


def test_another_stream_sees_work_only_after_waiting_for_it(gpu, data, streams):
    gpu.fill(data, 7, 64, streams[0])
    assert gpu.read(data, 1, streams[1]) == gpu.read(data, 1) == POISON
    order(gpu, *streams)
    assert gpu.read(data, 1, streams[1]) == 7


def test_the_legacy_stream_and_blocking_streams_wait_for_each_other(gpu, data):
    stream = gpu.make("create_stream", BLOCKING)
    for value, (writer, reader) in enumerate([(stream, 0), (0, stream), (2, 1)]):
        gpu.fill(data, value, 64, writer)
        assert gpu.read(data, 1, reader) == value
    gpu.destroy_stream(stream)


def test_polling_an_event_comes_to_an_end(gpu, data, streams):
    event = gpu.make("create_event", 0)
    gpu.fill(data, 7, 64, streams[0])
    gpu.record(event, streams[0])
    with pytest.raises(DriverError, match="600: "):
        gpu.query(event)
    gpu.query(event)
    assert gpu.read(data, 1, streams[1]) == 7


def test_freeing_in_one_stream_what_another_has_yet_to_use_is_an_error(gpu, streams):
    address = gpu.make("allocate_in_order", 256, streams[0])
    order(gpu, *streams)
    gpu.start(gpu.kernel(ADD_N), address, stream=streams[1])
    gpu.free_in_order(address, streams[0])
    gpu.synchronize_stream(streams[0])
    with pytest.raises(DriverError, match="700: load in memory that, in stream order, is freed"):
        gpu.synchronize_stream(streams[1])


def capture(gpu, stream, work):
    graph = ctypes.c_int64()
    gpu.begin_capture(stream, GLOBAL_MODE)
    work()
    gpu.end_capture(stream, ctypes.byref(graph))
    return gpu.make("instantiate", graph.value, 0)


def test_a_graph_runs_its_work_at_each_launch_and_not_before(gpu, data, streams):
    kernel, (main, side) = gpu.kernel(ADD_N), streams

    def work():
        scratch = gpu.make("allocate_in_order", 256, main)
        order(gpu, main, side)
        gpu.start(kernel, scratch, stream=side)
        gpu.start(kernel, data, n=5, stream=side)
        order(gpu, side, main)
        gpu.free_in_order(scratch, main)

    graph = capture(gpu, main, work)
    for replays in range(3):
        assert gpu.read(data, 1, main) == POISON + 5 * replays
        gpu.replay(graph, main)


@pytest.mark.parametrize(
    "action",
    [
        lambda gpu, stream: gpu.make("allocate", 4),
        lambda gpu, stream: gpu.kernel(ADD_N),
        lambda gpu, stream: gpu.synchronize_stream(stream),
        lambda gpu, stream: gpu.synchronize(),
    ],
)
def test_what_a_graph_cannot_hold_spoils_the_capture(gpu, streams, action):
    def work():
        with pytest.raises(DriverError, match=r"900: cannot .* while a stream is being captured"):
            action(gpu, streams[0])

    with pytest.raises(DriverError, match="901: "):
        capture(gpu, streams[0], work)
    gpu.synchronize_stream(streams[0])


def test_a_capture_must_wait_for_the_streams_that_it_forks(gpu, data, streams):
    with pytest.raises(DriverError, match="904: "):
        capture(gpu, streams[0], lambda: (order(gpu, *streams), gpu.fill(data, 0, 1, streams[1])))


def test_a_test_can_make_one_call_fail(gpu, data):
    name = stand_in.CALLS["fill"][support.GPUS.index(gpu.vendor)]
    before = gpu.driver.calls(name)
    gpu.driver.fail_next(name, 719, after=1)
    gpu.fill(data, 1, 1, 0)
    with pytest.raises(DriverError, match="719: the simulator was asked to fail"):
        gpu.fill(data, 2, 1, 0)
    gpu.fill(data + 4, 3, 1, 0)
    assert gpu.read(data, 2).tolist() == [1, 3]
    assert gpu.driver.calls(name) == before + 3
