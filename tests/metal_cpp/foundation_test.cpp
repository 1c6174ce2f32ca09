#include <sys/sysctl.h>

#include "metal_cpp/fixture.h"
#include "support/process/control_groups.h"

namespace {

TEST(Foundation, PoolsReleaseWhatWasAutoreleasedInThem) {
  NS::AutoreleasePool* outer = NS::AutoreleasePool::alloc()->init();
  NS::String* kept = NS::String::string("outer", NS::ASCIIStringEncoding)->retain();
  NS::AutoreleasePool* inner = NS::AutoreleasePool::alloc()->init();
  NS::Array::array(kept);
  EXPECT_EQ(kept->retainCount(), 3U);
  inner->drain();
  EXPECT_EQ(kept->retainCount(), 2U);
  outer->release();
  EXPECT_EQ(kept->retainCount(), 1U);
  kept->release();
}

TEST(Foundation, SharedPointersCountReferences) {
  const auto first = NS::TransferPtr(MTL::HeapDescriptor::alloc()->init());
  NS::SharedPtr<NS::Object> second = first;
  EXPECT_EQ(first->retainCount(), 2U);
  EXPECT_TRUE(first == second);
  second.reset();
  EXPECT_EQ(NS::RetainPtr(first.get())->retainCount(), 2U);
  EXPECT_EQ(first->retainCount(), 1U);
}

TEST_F(MetalCpp, StringsCountUtf16Units) {
  const NS::String* word = text("né\U0001F600");
  EXPECT_EQ(word->length(), 4U);
  EXPECT_EQ(word->character(1), 0xe9);
  EXPECT_EQ(word->character(3), 0xde00);
  EXPECT_STREQ(NS::String::string("n\xe9", NS::ISOLatin1StringEncoding)->utf8String(), "né");
  EXPECT_STREQ(
      NS::URL::alloc()->init(text("file:///a%20b"))->autorelease()->fileSystemRepresentation(),
      "/a b");
}

TEST_F(MetalCpp, StringsRefuseBytesThatSpellNothing) {
  EXPECT_EQ(text("caf\xe9"), nullptr);
  EXPECT_STREQ(text("\xef\xbb\xbfkernel")->utf8String(), "kernel");
  EXPECT_STREQ(text("né")->cString(NS::ISOLatin1StringEncoding), "n\xe9");
  EXPECT_EQ(text("né")->cString(NS::ASCIIStringEncoding), nullptr);
  EXPECT_EQ(text("né")->lengthOfBytes(NS::UTF16StringEncoding), 4U);
}

TEST_F(MetalCpp, CollectionsFindEqualObjects) {
  const NS::Object* objects[] = {NS::Number::number(3), text("3"), NS::Number::number(3.0F)};
  EXPECT_EQ(NS::Set::alloc()->init(objects, 3)->autorelease()->count(), 2U);
  const NS::Dictionary* dictionary = NS::Dictionary::dictionary(objects, objects, 2);
  EXPECT_EQ(dictionary->object(objects[2]), objects[0]);
  auto* keys = dictionary->keyEnumerator<NS::Number>();
  EXPECT_EQ(keys->nextObject()->intValue(), 3);
  EXPECT_EQ(keys->allObjects()->count(), 1U);
#ifdef ANYMETAL_NS_API
  EXPECT_THROW(NS::Array::array(objects, 3)->object(3), std::out_of_range);
  EXPECT_THROW(NS::Dictionary::dictionary(nullptr, objects[0]), std::invalid_argument);
#else  // Through Apple's own headers they are NSExceptions.
  EXPECT_ANY_THROW(NS::Array::array(objects, 3)->object(3));
  EXPECT_ANY_THROW(NS::Dictionary::dictionary(nullptr, objects[0]));
#endif
}

TEST(Foundation, ConstantsOutliveAnyRelease) {
  for (int i = 0; i < 3; ++i) {
    NS::String* constant = MTLSTR("a text too long to lie within its string");
    EXPECT_STREQ(constant->utf8String(), "a text too long to lie within its string");
    EXPECT_GT(constant->retainCount(), 1000U);
    constant->release();
  }
}

TEST(Foundation, AnswersForTheMachine) {
  std::int64_t memory = 0;
  std::size_t length = sizeof(memory);
  EXPECT_EQ(sysctlbyname("hw.memsize", &memory, &length, nullptr, 0), 0);
  const std::uint64_t all = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  EXPECT_EQ(memory, std::min(all, anymetal::ControlGroups().memory().value_or(all)));
  EXPECT_EQ(sysctlbyname("kern.nothing", &memory, &length, nullptr, 0), -1);
}

}  // namespace
