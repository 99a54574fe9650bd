#include "support/build_id.h"

#include <gtest/gtest.h>

#include "compiler/pipeline.h"
#include "support/error.h"

namespace tegula {
namespace {

TEST(Library, HasABuildIdThatIsPartOfEveryCacheKey) {
  EXPECT_EQ(build_id().size(), 40);
  for (const char* target : {"cpu", "interpreter", "sm_90", "gfx942"})
    EXPECT_NE(compiler::describe_compilation(compiler::parse_target(target), {}).find(build_id()), std::string::npos);
}

TEST(Library, ThrowsErrorsThatItsUsersCanCatch) { EXPECT_THROW(TEGULA_UNREACHABLE(), Error); }

}  // namespace
}  // namespace tegula
