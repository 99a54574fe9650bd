#include "support/build_id.h"

#include <gtest/gtest.h>

#include "support/error.h"

namespace tegula {
namespace {

TEST(Library, HasABuildId) { EXPECT_EQ(build_id().size(), 40); }

TEST(Library, ThrowsErrorsThatItsUsersCanCatch) { EXPECT_THROW(TEGULA_UNREACHABLE(), Error); }

}  // namespace
}  // namespace tegula
