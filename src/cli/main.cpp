#include "cli/command.h"

int main(int count, char** words) { return tegula::cli::run_command(count - 1, words + 1); }
