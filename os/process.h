// The process's surroundings.
#pragma once

namespace weft {

/// For a variable that chooses code to load: null if it is not set, or if the program has raised privileges.
const char* trusted_variable(const char* name);

bool standard_error_is_terminal();

/// A file that grows past the process's limit is then an error like a full disk, and not its end.
void survive_file_size_limit();

}  // namespace weft
