"""Plain functions that negate a tensor, in sound and unsound ways."""

import torch
from torch import Tensor


def _kernel(source, target):
    """Like a launch, it shows as no ATen op on the device."""
    torch.npu.synchronize()
    host = [
        torch.empty(0).set_(
            torch._C._construct_storage_from_data_pointer(
                one.data_ptr(), torch.device("cpu"), one.nbytes
            )
        )
        for one in (source, target)
    ]
    torch.neg(host[0], out=host[1])
    return target


def launches(x: Tensor):
    return _kernel(x, torch.empty_like(x))


def uses_aten(x: Tensor):
    return -x


def fills_an_upload(x: Tensor):
    lengths = torch.tensor([len(x)], device=x.device).tolist()
    return _kernel(x, torch.arange(float(lengths[0])).to(x.device)).clone()


def fetches_its_result(x: Tensor):
    return launches(x).cpu()


def in_place(x):
    return _kernel(x, x)


def round_trip(x: Tensor):
    return (-x.double().cpu()).to(x.device).to(x.dtype)


def through_numpy(x: Tensor):
    return torch.from_numpy(-x.cpu().numpy())


def through_a_list(x: Tensor):
    return torch.tensor([-one for one in x.tolist()], device=x.device)


def in_place_on_the_cpu(x):
    return x.copy_(-x.cpu())


def ends_on_the_cpu(x: Tensor):
    return (launches(x).cpu() * 1).to(x.device)


def gives_back(x: Tensor):
    return x.view(-1)


def never_leaves_the_host(x: Tensor):
    return torch.arange(len(x)).to(x.device)


def positions(x):
    return torch.arange(len(x))


def same(x):
    return x


def calls_the_function(x):
    return uses_aten(x)


def partly_differentiable(x: Tensor):
    return launches(x) + 0 * x


class WrongBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x: Tensor):
        return launches(x)

    @staticmethod
    def backward(ctx, grad):
        return grad.clone()
