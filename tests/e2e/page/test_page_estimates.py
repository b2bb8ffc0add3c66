"""The heap's figures are marked as estimates, with their intervals."""

from playwright.sync_api import expect

from harness.upload import Upload

MIB = 1 << 20


def test_estimates_are_marked_wherever_they_are_shown(ui, server):
    upload = Upload("app", 1_700_000_000)
    series = (
        upload.series().metric("alloc_space", {"main;grow": 100 * MIB}, "bytes").metric("cpu", {"main": 5})
    )
    series.message.metrics[0].variance.append(100 * MIB * MIB)
    server.post(upload.encode())

    ui.open(server, metric="alloc_space", function="grow")
    expect(ui.timeline).to_contain_text("≈100 MiB alloc_space (95% CI 81.3 to 123 MiB)")
    expect(ui.table.get_by_role("row", name="grow")).to_contain_text("81.3 to 123 MiB")
    expect(ui.page.locator(".summary")).to_contain_text("≈100 MiB 100% (95% CI 81.3 to 123 MiB)")
    ui.hover(2, 50)
    expect(ui.page.get_by_role("tooltip")).to_contain_text("(95% CI 81.3 to 123 MiB)")

    ui.open(server, metric="cpu")
    expect(ui.table).to_contain_text("5 ns")
    expect(ui.page.locator("body")).not_to_contain_text("≈")
