"""What lit's shell tests lack: reasons for skipping, and paths with spaces."""

import atexit
import os
import shlex
import shutil
import sys
import tempfile

import lit.formats
import lit.Test

#: Why a test is skipped if it requires one of these features.
NEEDS = {
    "gpu": "it needs a GPU; `make test-gpu` runs it",
    "large": "it is slow to simulate; `make test-large` runs it",
}


def as_one_word(directory):
    """`directory`, or a link to it that RUN lines can hold without quotes."""
    if shlex.quote(directory) == directory:
        return directory
    parent = tempfile.mkdtemp(prefix="nvfp4-lit-")
    atexit.register(shutil.rmtree, parent)
    link = os.path.join(parent, "link")
    if shlex.quote(link) != link:
        sys.exit(f"error: cannot test in {directory}; set TMPDIR to a plain path")
    os.symlink(directory, link)
    return link


class ShellTest(lit.formats.ShTest):
    """Says why a test is skipped. `config.unsupported` may be that reason."""

    def execute(self, test, lit_config):
        # lit has resolved the links in these, and makes `%s` and `%t` of them.
        suite, config = test.suite, test.config
        suite.source_root = config.test_source_root
        outputs = os.path.relpath(
            *map(os.path.realpath, (suite.exec_root, config.build_root))
        )
        suite.exec_root = os.path.join(config.build_root, outputs)

        result = super().execute(test, lit_config)
        if result.code == lit.Test.UNSUPPORTED:
            needed = " ".join(test.getMissingRequiredFeatures()).split()
            missing = map(NEEDS.get, needed)
            reason = next(filter(None, [config.unsupported, *missing]), None)
            name = test.getFullName()
            print(f"\nSkipped {name}: {reason or result.output}", flush=True)
        return result
