"""Tensors pass through DLPack."""

import gc
import threading
import time

import numpy as np
import pytest
import torch
from support import assert_close

import primjit as pj


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint8", "int16", "int32", "uint64", "bool"]
)
def test_numpy_shares_its_buffer_both_ways(dtype):
    array = np.arange(24).reshape(4, 6).astype(dtype)[1:, ::2].T
    memory = pj.as_memory(array)
    assert memory.address == array.ctypes.data
    assert memory.desc == pj.MemoryDesc((3, 3), array.dtype, strides=(2, 6))
    back = np.from_dlpack(memory)
    assert back.ctypes.data == array.ctypes.data
    assert back.dtype == dtype
    assert (back == array).all()


def test_pytorch_shares_its_buffer_and_it_lives_on():
    tensor = torch.arange(6.0).bfloat16().view(2, 3)
    address, expected = tensor.data_ptr(), tensor.clone()
    back = torch.from_dlpack(pj.as_memory(tensor))
    del tensor
    gc.collect()
    assert back.data_ptr() == address
    assert_close(back, expected)


def test_a_result_is_of_the_first_operands_library():
    array = np.ones((2, 2), np.float32)
    result = pj.matmul(array, torch.ones(2, 2))
    assert isinstance(result, np.ndarray)
    result += 1
    assert (result == 3).all()
    assert isinstance(pj.matmul(torch.ones(2, 2), array), torch.Tensor)
    memory = pj.matmul(pj.as_memory(array), array)
    assert isinstance(memory, pj.Memory)
    assert np.asarray(memory).tolist() == [[2, 2], [2, 2]]


def test_inputs_may_be_read_only_reversed_broadcast_or_empty():
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    for x in (
        np.broadcast_to(array[0], (4, 3)),
        array[::-1, ::-1],
        array[:0],
        np.float32(3),
        array[:1][::-1],
    ):
        np.testing.assert_array_equal(pj.eltwise(x, "square"), x * x)


def test_an_output_must_be_writable():
    array = np.ones(3, np.float32)
    with pytest.raises(ValueError, match="negative stride"):
        pj.eltwise(array, "exp", out=array.copy()[::-1])
    array.flags.writeable = False
    with pytest.raises(ValueError, match="dst is an output, but read-only"):
        pj.eltwise(array, "exp", out=array)
    assert not np.from_dlpack(pj.as_memory(array)).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        pj.as_memory(array).__dlpack__()


def test_a_negated_view_is_only_an_input():
    view = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert pj.eltwise(view, "linear", 1).tolist() == [-2, -4]
    with pytest.raises(ValueError, match="negated view"):
        pj.eltwise(torch.ones(2), "exp", out=view)
    with pytest.raises(ValueError, match="negated view"):
        pj.as_memory(view)


@pytest.mark.parametrize("library", [np, torch])
def test_a_consumer_may_ask_for_a_copy(library):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    copy = library.from_dlpack(pj.as_memory(array), copy=True)
    shared = library.from_dlpack(pj.as_memory(array), copy=False)
    array[0, 0] = 7
    assert (copy.tolist(), shared.tolist()) == ([[0, 1, 2], [3, 4, 5]], array.tolist())


@pytest.mark.parametrize("array", [np.ones(3, ">f4"), np.array(["a"]), np.zeros(3, "f4,u1")["f0"]])
def test_an_array_that_is_no_tensor_is_refused(array):
    with pytest.raises((TypeError, ValueError), match="src"):
        pj.eltwise(array, "exp")


def test_gradients_are_never_lost_silently():
    x = torch.ones(3, requires_grad=True)
    assert_close(pj.eltwise(x, "linear", 2), 2 * x)
    with torch.enable_grad():
        with pytest.raises(ValueError, match="requires a gradient"):
            pj.eltwise(x, "exp")
        saved = torch.ones(3)
        loss = (x * saved).sum()
        pj.eltwise(saved, "exp", out=saved)
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()


def test_a_blocked_memory_is_read_back_by_a_reorder():
    x = torch.randn(2, 3, 4, 4)
    blocked = pj.reorder(x, pj.MemoryDesc(x.shape, "f32", "nChw8c"))
    with pytest.raises(BufferError, match="reorder it first"):
        torch.from_dlpack(blocked)
    with pytest.raises(ValueError, match="needs 1024 bytes"):
        pj.as_memory(x).view(blocked.desc)
    assert_close(torch.from_dlpack(pj.reorder(blocked, pj.describe(x))), x)


def test_a_reorder_keeps_the_order_of_dimensions_but_no_gaps_or_broadcasts():
    whole = np.arange(24, dtype=np.float32).reshape(4, 6)
    for array, strides in (
        (whole.T, (1, 6)),
        (whole[1:, ::2].T, (1, 3)),
        (whole.T[None], (24, 1, 6)),
        (whole[:, 2], (1,)),
        (np.broadcast_to(whole[0], (3, 6)), (6, 1)),
        (whole[1, 1], ()),
    ):
        copy = pj.reorder(array)
        assert (copy.desc.strides, copy.desc.nbytes) == (strides, array.nbytes)
        np.testing.assert_array_equal(copy, array)
    blocked = pj.reorder(whole, pj.MemoryDesc(whole.shape, "f32", "aB4b"))
    assert pj.reorder(blocked).desc == blocked.desc


def test_a_new_axis_that_grows_stays_in_its_place():
    row = np.arange(5, dtype=np.float32)
    image = np.ones((4, 6), np.float32)
    assert pj.binary(row[:, None], "add", row[None, :]).flags.c_contiguous
    assert pj.concat([image[..., None]] * 3, 2).flags.c_contiguous
    assert pj.concat([image[:, None]] * 3, 1).flags.c_contiguous


def test_other_threads_run_during_work():
    x = np.ones((200, 200), np.float32)
    primitive = pj.Primitive(
        pj.PrimitiveDesc(
            pj.Matmul(src=pj.describe(x), weights=pj.describe(x), dst=pj.describe(x))
        ).select_impl("ref")
    )
    out, partial = np.zeros_like(x), False
    worker = threading.Thread(target=primitive, kwargs={"src": x, "weights": x, "dst": out})
    worker.start()
    while worker.is_alive():
        first, last = out[0, 0], out[-1, -1]
        partial |= first != 0 and last == 0 and out[-1, -1] == 0
        time.sleep(0)
    assert partial
