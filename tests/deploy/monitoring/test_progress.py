import logging

from farreach.deploy.monitoring.progress import live_log


def test_a_line_is_printed_once_though_a_package_has_configured_logging(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler()])
    with live_log():
        logging.getLogger("farreach.sweep").info("during")
    logging.getLogger("farreach.sweep").warning("after")
    printed = capsys.readouterr().err
    assert (printed.count("during"), printed.count("after")) == (1, 1)
