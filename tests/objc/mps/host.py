"""A host that finds MPSGraph at run time, as Julia's does, and checks it against PyTorch.

It is also the cases' pytest plugin.
"""

import ctypes
import functools
from ctypes import c_char_p, c_void_p

import numpy as np
import pytest
import torch

FOLDER = "/System/Library/Frameworks"
ctypes.CDLL(f"{FOLDER}/MetalPerformanceShadersGraph.framework/MetalPerformanceShadersGraph")
METAL = ctypes.CDLL(f"{FOLDER}/Metal.framework/Metal")
RUNTIME = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
CODES = dict(
    zip(
        "BiIqQfdv",
        [ctypes.c_bool, ctypes.c_int32, ctypes.c_uint32, ctypes.c_int64, ctypes.c_uint64]
        + [ctypes.c_float, ctypes.c_double, None],
    )
) | {"*": c_char_p}
FLOAT, SIGNED = 0x10000000, 0x20000000
TYPES = {
    torch.float32: FLOAT | 32,
    torch.float16: FLOAT | 16,
    torch.bfloat16: 0x80000000 | FLOAT | 16,
    torch.complex64: 0x01000000 | FLOAT | 64,
    torch.int8: SIGNED | 8,
    torch.int32: SIGNED | 32,
    torch.int64: SIGNED | 64,
    torch.uint8: 8,
    torch.bool: 0x80000008,
}
INT32, FLOAT32 = TYPES[torch.int32], TYPES[torch.float32]
DTYPES = {code: dtype for dtype, code in TYPES.items()}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(20)


def call(function, result, *arguments):
    kinds = [c_char_p if isinstance(each, bytes) else c_void_p for each in arguments]
    return ctypes.CFUNCTYPE(result, *kinds)((function, RUNTIME))(*arguments)


@functools.cache
def method(receiver_class, name):
    """The selector and the C types of its result and arguments, if the class has it."""
    selector = call("sel_registerName", c_void_p, name.encode())
    found = call("class_getInstanceMethod", c_void_p, receiver_class, selector)
    if not found:
        return None
    codes = [call("method_copyReturnType", c_char_p, found)]
    codes += [
        call("method_copyArgumentType", c_char_p, found, 2 + i) for i in range(name.count(":"))
    ]
    return selector, [code.decode() for code in codes]


class Object:
    """`x.reshapeTensor(y, withShape=[2])` sends `reshapeTensor:withShape:`, and adds `name:`."""

    def __init__(self, address):
        self.address = address

    def __getattr__(self, first):
        return functools.partial(self.send, first)

    def __iter__(self):
        return (self.objectAtIndex(i) for i in range(self.count()))

    def send(self, first, *only, **named):
        name = "".join(f"{word}:" for word in [first, *named]) if only else first
        values = [*only, *named.values()]
        own = call("object_getClass", c_void_p, self.address)
        if not method(own, name):
            name, values = f"{name}name:", [*values, None]
        assert method(own, name), name
        selector, (result, *codes) = method(own, name)
        values = [address_of(v) if code == "@" else v for code, v in zip(codes, values)]
        kinds = [CODES.get(code, c_void_p) for code in [result, "@", ":", *codes]]
        sent = ctypes.CFUNCTYPE(*kinds)(("objc_msgSend", RUNTIME))(self.address, selector, *values)
        return Object(sent) if result == "@" and sent else sent


def named(name):
    return Object(call("objc_getClass", c_void_p, name.encode()))


def address_of(value):
    if isinstance(value, int):
        value = named("NSNumber").numberWithLongLong(value)
    elif isinstance(value, bytes):
        value = named("NSData").dataWithBytes(value, length=len(value))
    elif isinstance(value, list | tuple):
        items, value = value, named("NSMutableArray").array()
        for item in items:
            value.addObject(item)
    elif isinstance(value, dict):
        items, value = value, named("NSMutableDictionary").dictionary()
        for key, item in items.items():
            value.setObject(item, forKey=key)
    return None if value is None else value.address


def described(name, **properties):
    descriptor = named(f"MPSGraph{name}Descriptor").new()
    for key, value in properties.items():
        descriptor.send(f"set{key[0].upper()}{key[1:]}", value)
    return descriptor


METAL.MTLCreateSystemDefaultDevice.restype = c_void_p
DEVICE = named("MPSGraphDevice").deviceWithMTLDevice(Object(METAL.MTLCreateSystemDefaultDevice()))


def bytes_of(x):
    return x.detach().resolve_conj().contiguous().view(-1).view(torch.uint8).numpy().tobytes()


def shape_of(tensor):
    shape = tensor.shape()
    return None if shape is None else tuple(number.longLongValue() for number in shape)


def constant(graph, x):
    x = torch.as_tensor(x)
    return graph.constantWithData(bytes_of(x), shape=tuple(x.shape), dataType=TYPES[x.dtype])


def placeholder(graph, x):
    return graph.placeholderWithShape(tuple(x.shape), dataType=TYPES[x.dtype])


def run(graph, feeds, targets, operations=None):
    data = {
        tensor: named("MPSGraphTensorData")
        .alloc()
        .initWithDevice(DEVICE, data=bytes_of(x), shape=tuple(x.shape), dataType=TYPES[x.dtype])
        for tensor, x in feeds.items()
    }
    found = graph.runWithFeeds(data, targetTensors=targets, targetOperations=operations)
    results = []
    for result in map(found.objectForKey, targets):
        results.append(torch.empty(shape_of(result), dtype=DTYPES[result.dataType()]))
        result.mpsndarray().readBytes(results[-1].data_ptr(), strideBytes=None)
    return results


def randn(*shape):
    return torch.randn(shape)


def ints(low, high, *shape):
    return torch.randint(low, high, shape, dtype=torch.int32)


def binary(g, name, x, y):
    return g.send(f"{name}WithPrimaryTensor", x, secondaryTensor=y)


def vector(g, *numbers):
    return constant(g, torch.tensor(numbers, dtype=torch.int32))


def listed(results):
    is_array = isinstance(results, Object) and results.isKindOfClass(named("NSArray").address)
    return list(results) if is_array or isinstance(results, list | tuple) else [results]


def times(g, a, b):
    return g.matrixMultiplicationWithPrimaryTensor(a, secondaryTensor=b)


def check(build, reference, *inputs, gradients=True, tolerance=2e-5):
    """Compares the results, their declared shapes and types, and the gradients of all floats."""
    graph = named("MPSGraph").new()
    tensors = [placeholder(graph, x) for x in inputs]
    inputs = [x.clone().requires_grad_(gradients and x.is_floating_point()) for x in inputs]
    targets, expected = listed(build(graph, *tensors)), listed(reference(*inputs))
    assert [(shape_of(t), DTYPES[t.dataType()]) for t in targets] == [
        (tuple(x.shape), x.dtype) for x in expected
    ]
    if gradients:
        losses, loss = [], 0
        for target, x in zip(targets, expected):
            if x.requires_grad:
                weights = torch.randn_like(x)
                loss = loss + (x * weights).sum()
                weighted = graph.multiplicationWithPrimaryTensor(
                    target, secondaryTensor=constant(graph, weights)
                )
                losses.append(graph.reshapeTensor(weighted, withShape=[-1]))
        sources = [t for t, x in zip(tensors, inputs) if x.requires_grad]
        total = graph.concatTensors(losses, dimension=0)
        found = graph.gradientForPrimaryTensor(total, withTensors=sources)
        targets += map(found.objectForKey, sources)
        expected += torch.autograd.grad(loss, [x for x in inputs if x.requires_grad])
    results = run(graph, dict(zip(tensors, inputs)), targets)
    for number, (result, x) in enumerate(zip(results, expected, strict=True)):
        finite = np.nan_to_num(x.detach().to(torch.complex64).abs().numpy(), posinf=0)
        allowed = tolerance if x.is_floating_point() or x.is_complex() else 0
        torch.testing.assert_close(
            result,
            x.detach(),
            rtol=allowed,
            atol=allowed * finite.max(initial=0).item(),
            equal_nan=True,
            msg=lambda text, number=number: f"result {number}: {text}",
        )
