import torch

from lit_bwe.training.muon import Muon


def test_muon_agrees_with_torchs_muon_and_adamw():
    torch.manual_seed(0)
    kernel, bias = torch.nn.Parameter(torch.randn(6, 4, 3)), torch.nn.Parameter(torch.randn(6))
    matrix, vector = (torch.nn.Parameter(each.detach().clone()) for each in (kernel.flatten(1), bias))
    optimizers = [
        Muon([kernel], [kernel, bias], 0.1, 0.05),
        torch.optim.Muon([matrix], 0.1, 0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([vector], 0.1, weight_decay=0),
    ]
    for _ in range(4):
        kernel.grad, bias.grad = torch.randn(6, 4, 3), torch.randn(6)
        matrix.grad, vector.grad = kernel.grad.flatten(1).clone(), bias.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(kernel.flatten(1), matrix, atol=5e-3, rtol=0)  # torch's works in bfloat16
    torch.testing.assert_close(bias, vector)
